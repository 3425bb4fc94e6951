"""Which events were asked for."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from proxy.logbook.records import Entry, Record

_AGE = re.compile(r"(\d+(?:\.\d+)?)([smhdw])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PROBLEMS = {"policy_violation", "loop_detected", "history_fault", "log_dropped"}

Test = Callable[[Record], object]


@dataclass(frozen=True)
class Filter:
    """An event must pass every field that is set, by matching any one of its values."""

    tools: Sequence[str] = ()
    models: Sequence[str] = ()
    clients: Sequence[str] = ()
    conversations: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    problems: bool = False

    def apply(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        for test in self._tests():
            entries = _passing(test, entries)
        return entries

    def _tests(self) -> Iterator[Test]:
        if since := self.since:
            yield lambda record: record.timestamp >= since
        if until := self.until:
            yield lambda record: record.timestamp < until
        if self.problems:
            yield is_problem
        if self.tools:
            tool = _globs(self.tools)
            yield lambda r: r.tool and (tool(r.tool) or (r.namespace and tool(f"{r.namespace}.{r.tool}")))
        if self.models:
            model = _globs(self.models)
            yield lambda record: record.model and model(record.model)
        if self.clients:
            client = _globs(self.clients)
            yield lambda record: record.client and client(record.client)
        if parts := self.conversations:
            yield lambda record: record.conversation and any(part in record.conversation for part in parts)


def _passing(test: Test, entries: Iterable[Entry]) -> Iterator[Entry]:
    return (entry for entry in entries if test(entry[0]))


def _globs(patterns: Sequence[str]) -> Callable[[str], object]:
    # A name also matches itself, for the sake of those with brackets, such as `claude[1m]`.
    choices = [f"{fnmatch.translate(pattern)}|{re.escape(pattern)}" for pattern in patterns]
    return re.compile("|".join(choices), re.IGNORECASE).fullmatch


def is_problem(record: Record) -> bool:
    if record.event == "request":
        rejected = record.tool_choice and record.tool_choice.get("outcome") == "rejected"
        return bool(record.failed or record.outcome == "client_gone" or record.repairs or rejected)
    if record.event == "tool_call":
        return record.action == "blocked" or record.complete is False or record.source == "text"
    return record.event in _PROBLEMS or record.level in ("warning", "error")


def parse_moment(text: str) -> datetime:
    """An age, a time today or an ISO date, local unless it names a zone. Raises ValueError."""
    text = text.strip()
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now(UTC) - timedelta(seconds=float(age[1]) * _UNIT_SECONDS[age[2]])
        if re.match(r"\d\d?:", text):
            clock = time.fromisoformat(text if text[2:3] == ":" else f"0{text}")
            return datetime.combine(date.today(), clock).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text!r} is not an age (90s, 10m, 2h, 7d), a time today (14:30) or a date (2026-01-02, 2026-01-02T14:30Z)"
        ) from None
