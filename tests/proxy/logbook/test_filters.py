from datetime import UTC, date, datetime, time, timedelta

import pytest

from proxy.logbook.filters import parse_moment


def test_moments_are_ages_times_or_dates() -> None:
    before = datetime.now(UTC)
    assert before <= parse_moment("1.5h") + timedelta(minutes=90) <= datetime.now(UTC)
    today = date.today()
    assert parse_moment("9:30").time() == time(9, 30) and parse_moment("9:30").date() >= today
    assert parse_moment("2026-01-02") == datetime(2026, 1, 2).astimezone()
    assert parse_moment("2026-01-02T03:04Z") == datetime(2026, 1, 2, 3, 4, tzinfo=UTC)


@pytest.mark.parametrize("text", ["", "10", "soon", "25:00", "99999999999w"])
def test_anything_else_gets_examples(text: str) -> None:
    with pytest.raises(ValueError, match="10m"):
        parse_moment(text)
