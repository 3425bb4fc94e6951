"""What toolbooth logged, to be held against what its clients got."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import orjson


class Ledger:
    def __init__(self, folder: Path) -> None:
        """Reads the log and its rotated files. A torn line raises."""
        self.events: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.outcomes: defaultdict[str, list[str]] = defaultdict(list)
        for path in folder.glob("log.jsonl*"):
            with path.open("rb") as file:
                for event in map(orjson.loads, file):
                    self.events[event["event"]] += 1
                    if event["event"] == "tool_call":
                        self.calls[event["call_id"]] += 1
                    elif event["event"] == "request":
                        self.outcomes[event["request_id"]].append(event["outcome"])

    def faults(self, relayed: Iterable[str]) -> list[str]:
        counts = {
            "relayed calls were not logged": sum(call not in self.calls for call in relayed),
            "calls were logged more than once": sum(count > 1 for count in self.calls.values()),
            **{f"{kind} events": self.events[kind] for kind in ("log_dropped", "internal_error", "worker_exited")},
        }
        return [f"{count:,} {what}" for what, count in counts.items() if count]
