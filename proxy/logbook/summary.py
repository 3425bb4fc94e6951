"""A log added up by tool, model and rule. Models and clients choose names, so each table has a limit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

from proxy.logbook.quantiles import Quantiles
from proxy.logbook.records import Record
from transforms.printable import shorten

OTHER = "(other)"
MAX_NAMES = 5000
MAX_RULES = 500
MAX_TOOLS_PER_RULE = 20
MAX_NAME_CHARS = 200

Row = TypeVar("Row")


class Table(Generic[Row]):
    """The first `limit` names get a row each, and the rest share one."""

    def __init__(self, new_row: Callable[[], Row], limit: int) -> None:
        self.rows: dict[str | None, Row] = {}
        self._new_row = new_row
        self._limit = limit

    def __getitem__(self, name: str | None) -> Row:
        if name not in self.rows:
            name = name and shorten(name, MAX_NAME_CHARS)
            if name not in self.rows and len(self.rows) >= self._limit:
                name = OTHER
            if name not in self.rows:
                self.rows[name] = self._new_row()
        return self.rows[name]


@dataclass(slots=True)
class ToolRow:
    calls: int = 0
    blocked: int = 0
    loops: int = 0
    results: int = 0
    total_bytes: int = 0
    times: Quantiles = field(default_factory=Quantiles)
    sizes: Quantiles = field(default_factory=Quantiles)

    def figures(self) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "blocked": self.blocked,
            "loops": self.loops,
            "results": self.results,
            "median_ms": _rounded(self.times.percentile(50), 1),
            "p95_ms": _rounded(self.times.percentile(95), 1),
            "median_bytes": _rounded(self.sizes.percentile(50)),
            "p95_bytes": _rounded(self.sizes.percentile(95)),
            "total_bytes": self.total_bytes,
        }


@dataclass(slots=True)
class ModelRow:
    requests: int = 0
    failed: int = 0
    repaired: int = 0
    checked: int = 0
    obeyed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def figures(self) -> dict[str, Any]:
        return {
            "requests": self.requests,
            "failed": self.failed,
            "repaired": self.repaired,
            "tool_choice_checked": self.checked,
            "tool_choice_obeyed": self.obeyed,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }


@dataclass(slots=True)
class Tally:
    count: int = 0


@dataclass(slots=True)
class RuleRow:
    matched: int = 0
    blocked: int = 0
    would_block: int = 0
    retried: int = 0
    logged: int = 0
    tools: Table[Tally] = field(default_factory=lambda: Table(Tally, MAX_TOOLS_PER_RULE))

    def figures(self) -> dict[str, Any]:
        tools = sorted(self.tools.rows.items(), key=lambda item: -item[1].count)
        return {
            "matched": self.matched,
            "blocked": self.blocked,
            "would_block": self.would_block,
            "retried": self.retried,
            "logged": self.logged,
            "tools": {name: tally.count for name, tally in tools},
        }


class Summary:
    def __init__(self) -> None:
        self._events = self._requests = self._failed = self._faults = self._dropped = 0
        self._first: datetime | None = None
        self._last: datetime | None = None
        self._tools = Table(ToolRow, MAX_NAMES)
        self._models = Table(ModelRow, MAX_NAMES)
        self._rules = Table(RuleRow, MAX_RULES)

    def add(self, record: Record) -> None:
        self._events += 1
        if self._first is None or record.timestamp < self._first:
            self._first = record.timestamp
        if self._last is None or record.timestamp > self._last:
            self._last = record.timestamp
        match record.event:
            case "request":
                self._request(record)
            case "tool_call":
                row = self._tools[record.tool]
                row.calls += 1
                row.blocked += record.action == "blocked"
            case "tool_result":
                self._result(record)
            case "policy_violation":
                self._violation(record)
            case "loop_detected":
                self._tools[record.tool].loops += 1
            case "history_fault":
                self._faults += 1
            case "log_dropped":
                self._dropped += record.count or 0

    def figures(self) -> dict[str, Any]:
        """What `stats --json` prints, with the busiest rows first."""
        return {
            "events": self._events,
            "first": self._first and self._first.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "last": self._last and self._last.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "requests": self._requests,
            "failed": self._failed,
            "history_faults": self._faults,
            "dropped_events": self._dropped,
            "tools": _listed(self._tools, "tool", "calls"),
            "models": _listed(self._models, "model", "requests"),
            "rules": _listed(self._rules, "rule", "blocked", "would_block", "retried", "logged"),
        }

    def _request(self, record: Record) -> None:
        failed = record.failed
        self._requests += 1
        self._failed += failed
        for rule in record.rules or ():
            self._rules[rule].matched += 1
        if not record.model:
            return
        row = self._models[record.model]
        row.requests += 1
        row.failed += failed
        row.repaired += bool(record.repairs)
        if record.tool_choice and (obeyed := record.tool_choice.get("obeyed")) is not None:
            row.checked += 1
            row.obeyed += obeyed
        if record.usage:
            row.input_tokens += _tokens(record.usage.get("input_tokens"))
            row.output_tokens += _tokens(record.usage.get("output_tokens"))

    def _result(self, record: Record) -> None:
        row = self._tools[record.tool]
        row.results += 1
        if record.duration_ms is not None:
            row.times.add(record.duration_ms)
        if record.bytes is not None:
            row.sizes.add(record.bytes)
            row.total_bytes += record.bytes

    def _violation(self, record: Record) -> None:
        row = self._rules[record.rule]
        # With no tool the fault is a missing call, which leaves nothing to block.
        if record.shadow and record.tool is not None:
            row.would_block += 1
        elif record.action == "blocked":
            row.blocked += 1
        elif record.action == "retried":
            row.retried += 1
        else:
            row.logged += 1
        if record.tool is not None:
            row.tools[record.tool].count += 1


def _tokens(reported: int | None) -> int:
    """An upstream's nonsense costs its figure, and not the event."""
    return reported if reported and 0 < reported < 2**53 else 0


def _rounded(value: float | None, digits: int | None = None) -> float | None:
    return None if value is None else round(value, digits)


def _listed(table: Table[Any], kind: str, *weights: str) -> list[dict[str, Any]]:
    rows = [{kind: name, **row.figures()} for name, row in table.rows.items()]
    return sorted(rows, key=lambda row: (-sum(row[weight] for weight in weights), row[kind] or ""))
