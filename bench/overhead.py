"""What toolbooth costs, beside other proxies."""

import contextlib
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator

import uvloop

from bench import chart, peers, report
from bench.ledger import Ledger
from bench.payloads import MB
from bench.process import running
from bench.targets import DENY_RULE, NGINX, Target, toolbooth
from bench.upstream import upstream
from bench.workloads import WORKLOADS

_UNITS = {workload.name: workload.unit for workload in WORKLOADS} | {"ready": "ms from start", "idle": "MB resident"}
# nginx is the floor for time only: it keeps each request's body in memory.
_COMPARED = ("agent", "burst", "small", "latency")


def one_round(targets: list[Target], seconds: float) -> Iterator[tuple[str, str, float]]:
    """Row, target and figure. The targets take turns at each workload, so that a noisy minute hits them all."""
    with upstream() as port, contextlib.ExitStack() as stack:
        proxies = []
        for target in targets:
            proxies.append(proxy := stack.enter_context(running(target, port)))
            yield "ready", target.name, proxy.wait_until_ready() * 1000
        for proxy in proxies:
            yield "idle", proxy.target.name, proxy.rss() / MB
        for workload in WORKLOADS:
            for proxy in proxies:
                yield workload.name, proxy.target.name, uvloop.run(workload.measure(proxy, seconds))
        for proxy in proxies:
            if proxy.target.logs_calls:
                proxy.stop()
                if faults := Ledger(proxy.folder).faults(proxy.relayed):
                    raise SystemExit(f"no figure counts, since with {proxy.target.name} {'; '.join(faults)}")


def run(rounds: int, seconds: float, *, with_peers: bool, write: bool) -> None:
    others = [(NGINX, peers.nginx_version()), *(peers.gateways() if with_peers else [])]
    targets = [NGINX, toolbooth(), toolbooth("toolbooth + deny", DENY_RULE), *(target for target, _ in others[1:])]
    taken = defaultdict[tuple[str, str], list[float]](list)
    for number in range(1, rounds + 1):
        for row, name, value in one_round(targets, seconds):
            print(f"round {number}  {row:8} {name:17} {report.figure(value):>7} {_UNITS[row]}", file=sys.stderr)
            taken[row, name].append(value)

    names = [target.name for target in targets]
    medians = {key: statistics.median(values) for key, values in taken.items()}
    multiples = {
        row: {name: medians[row, name] / medians[row, NGINX.name] for name in names[1:]}
        for row in _COMPARED
        # On a busy machine, noise can hide nginx's latency altogether.
        if medians[row, NGINX.name] > 0
    }

    def cell(row: str, name: str) -> str:
        multiple = multiples.get(row, {}).get(name)
        return report.figure(medians[row, name]) + (f" ({report.figure(multiple)}×)" if multiple else "")

    rows = [[f"**{row}**, {unit}", *(cell(row, name) for name in names)] for row, unit in _UNITS.items()]
    versions = ", ".join(f"{target.name} {version}" for target, version in others)
    method = f"Rounds: {rounds}, of {seconds:g} s per workload. Run on {report.machine()}, {versions}."
    report.publish("overhead", f"{report.table(['', *names], rows)}\n\n{method}", write=write)
    if write:
        report.PAGE.with_suffix(".svg").write_text(chart.draw(multiples))
