import pytest

from proxy.logbook.decoding import LOST, MAX_LINE_BYTES, Lines


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_lines_are_the_same_in_any_encoding_however_they_arrive(encoding: str, size: int) -> None:
    data, lines = "{→😀}\n\nਊ\nlast".encode(encoding), Lines()
    found = [line for start in range(0, len(data), size) for line in lines.feed(data[start : start + size])]
    assert [line.decode() for line in found + lines.finish()] == ["{→😀}", "", "ਊ", "last"]


def test_an_endless_line_is_dropped_and_the_next_is_kept() -> None:
    lines = Lines()
    assert lines.feed(b"x" * (MAX_LINE_BYTES + 1)) == []
    assert lines.feed(b"xx\nnext\n") == [LOST, b"next"]
