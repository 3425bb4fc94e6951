"""A summary's figures as tables for a terminal."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from proxy.log.terminal import BOLD, paint
from proxy.logbook.summary import OTHER
from transforms.printable import printable, shorten

Figures = Mapping[str, Any]
Columns = dict[str, Callable[[Figures], str]]

_LEFT = {"TOOL", "MODEL", "RULE", "TOOLS"}


def report(figures: Figures, *, top: int, colour: bool) -> Iterator[str]:
    """Shows the first `top` rows of each table, or with 0 all of them."""
    if not figures["events"]:
        yield "No events."
        return
    totals = [_counted(figures["events"], "event"), _counted(figures["requests"], "request")]
    if figures["failed"]:
        totals[-1] += f" ({figures['failed']:,} failed)"
    if figures["history_faults"]:
        totals.append(_counted(figures["history_faults"], "history fault"))
    yield f"{', '.join(totals)}, from {_local(figures['first'])} to {_local(figures['last'])}"
    if figures["dropped_events"]:
        yield f"The log lost {_counted(figures['dropped_events'], 'event')}, so these counts are too low."
    for kind, columns in _TABLES.items():
        if rows := figures[f"{kind}s"]:
            heading, *body = _table(columns, rows[: top or None])
            yield from ("", paint(heading, BOLD) if colour else heading, *body)
            if len(rows) > len(body):
                yield f"… and {len(rows) - len(body):,} more: --top 0 shows all"
            if any(row[kind] == OTHER for row in rows):
                yield f"{OTHER} holds the names that came after the table was full: a filter picks them out"


def _table(columns: Columns, rows: Sequence[Figures]) -> Iterator[str]:
    cells = [list(columns), *([show(row) for show in columns.values()] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = []
        for title, cell, width in zip(columns, line, widths, strict=True):
            gap = " " * (width - _width(cell))
            padded.append(cell + gap if title in _LEFT else gap + cell)
        yield "  ".join(padded).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _local(timestamp: str) -> str:
    try:
        return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError, OSError):
        return timestamp


def _name(name: str | None, absent: str = "(unknown)") -> str:
    return shorten(printable(name), 48) if name else absent


def _count(key: str) -> Callable[[Figures], str]:
    return lambda row: f"{row[key]:,}"


def _time(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds:.0f} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"


def _size(size: int | None) -> str:
    if size is None:
        return "-"
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} B"


def _obeyed(row: Figures) -> str:
    obeyed, checked = row["tool_choice_obeyed"], row["tool_choice_checked"]
    # Rounded down, so that 100% means always.
    return f"{obeyed:,} of {checked:,} ({100 * obeyed // checked}%)" if checked else "-"


def _tools(row: Figures) -> str:
    named = [f"{_name(name)} ×{count:,}" for name, count in row["tools"].items()]
    return ", ".join(named[:3] + ["…"] * (len(named) > 3))


_TABLES: dict[str, Columns] = {
    "tool": {
        "TOOL": lambda row: _name(row["tool"]),
        "CALLS": _count("calls"),
        "BLOCKED": _count("blocked"),
        "LOOPS": _count("loops"),
        "MEDIAN TIME": lambda row: _time(row["median_ms"]),
        "P95 TIME": lambda row: _time(row["p95_ms"]),
        "MEDIAN SIZE": lambda row: _size(row["median_bytes"]),
        "P95 SIZE": lambda row: _size(row["p95_bytes"]),
    },
    "model": {
        "MODEL": lambda row: _name(row["model"]),
        "REQUESTS": _count("requests"),
        "FAILED": _count("failed"),
        "REPAIRED": _count("repaired"),
        "TOOL_CHOICE OBEYED": _obeyed,
        "TOKENS IN": _count("input_tokens"),
        "TOKENS OUT": _count("output_tokens"),
    },
    "rule": {
        "RULE": lambda row: _name(row["rule"], "(client's tool_choice)"),
        "MATCHED": _count("matched"),
        "BLOCKED": _count("blocked"),
        "WOULD BLOCK": _count("would_block"),
        "RETRIED": _count("retried"),
        "LOGGED": _count("logged"),
        "TOOLS": _tools,
    },
}
