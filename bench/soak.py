"""Holds many streams open amid faults, and fails unless the log is exact and memory and descriptors stay flat."""

import argparse
import asyncio
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass

import uvloop

from bench import report
from bench.ledger import Ledger
from bench.payloads import MB
from bench.process import Running, allow_many_sockets, running
from bench.soak_clients import GUARDED_HEADER, READ_TIMEOUT, Crowd
from bench.targets import DENY_RULE, toolbooth
from bench.upstream import upstream

CONFIG = f"""
[[upstreams]]
url = "http://{{upstream}}/v1"
read_timeout = {READ_TIMEOUT}
{DENY_RULE}
match = {{ header = {{ {GUARDED_HEADER} = "yes" }} }}
"""
_ROTATE_SECONDS = 10
_SETTLE_SECONDS = 15
_ALLOWED_GROWTH = 1.05


@dataclass
class Sample:
    streams: float
    rss: float
    descriptors: float


async def load(crowd: Crowd, streams: int, seconds: float) -> list[Sample]:
    """Takes a sample each second, and rotates the log meanwhile."""
    proxy, until, samples = crowd.proxy, time.monotonic() + seconds, list[Sample]()
    clients = asyncio.create_task(crowd.run(streams, until))
    while time.monotonic() < until:
        if proxy.child.poll() is not None:
            raise SystemExit(f"toolbooth exited with status {proxy.child.returncode}:\n{proxy.output()[-2000:]}")
        samples.append(Sample(crowd.open, proxy.rss(), proxy.descriptors()))
        if len(samples) % _ROTATE_SECONDS == 0 and (log := proxy.folder / "log.jsonl").exists():
            log.rename(f"{log}.{len(samples)}")
        await asyncio.sleep(1)
    await clients
    return samples


def fifth(samples: list[Sample], which: int) -> Sample:
    part = samples[len(samples) * (which - 1) // 5 : len(samples) * which // 5]
    return Sample(*(statistics.median(getattr(one, name) for one in part) for name in vars(part[0])))


def settled_descriptors(proxy: Running, wanted: int) -> int:
    """Idle upstream connections take a few seconds to close."""
    give_up = time.monotonic() + _SETTLE_SECONDS
    while proxy.descriptors() > wanted and time.monotonic() < give_up:
        time.sleep(0.5)
    return proxy.descriptors()


def log_faults(crowd: Crowd, ledger: Ledger) -> list[str]:
    wrong = crowd.surprises + Counter(
        f"{scenario.name} were logged as {ledger.outcomes[request_id]}, not {scenario.outcome}"
        for request_id, scenario in crowd.expected.items()
        if ledger.outcomes[request_id] != [scenario.outcome]
    )
    faults = ledger.faults(crowd.proxy.relayed) + [f"{count:,} {what}" for what, count in wrong.items()]
    if ledger.events["request"] != crowd.played.total():
        faults.append(f"{crowd.played.total():,} requests were sent and {ledger.events['request']:,} logged")
    return faults


def soak(proxy: Running, streams: int, seconds: float) -> tuple[list[tuple[str, str]], list[str]]:
    """The rows of the result, and what went wrong."""
    proxy.wait_until_ready()
    # The probe's own connection has to close first.
    time.sleep(1)
    crowd, before, greeting = Crowd(proxy), proxy.descriptors(), proxy.output()
    samples = uvloop.run(load(crowd, streams, seconds))
    after, status = settled_descriptors(proxy, before), proxy.stop()
    ledger = Ledger(proxy.folder)
    # The first two fifths are left for the bounded caches to fill.
    middle, last = fifth(samples, 3), fifth(samples, 5)
    complaints = proxy.output().removeprefix(greeting)
    checks = {
        "memory grew": last.rss > middle.rss * _ALLOWED_GROWTH,
        "descriptors grew": last.descriptors > middle.descriptors * _ALLOWED_GROWTH,
        "descriptors were left open": after > before,
        "no call was relayed": not proxy.relayed,
        f"toolbooth exited with status {status}": status != 0,
        f"toolbooth printed: {complaints[:2000]}": bool(complaints),
    }
    met = ", ".join(f"{count:,} {name}" for name, count in sorted(crowd.played.items()) if name != "ordinary")
    once = sum(ledger.calls[call] == 1 for call in proxy.relayed)
    rows = [
        ("Requests", f"{crowd.played.total():,}, with {last.streams:,.0f} open at a time"),
        ("Faults", f"{met}, {len(list(proxy.folder.glob('log.jsonl.*')))} log rotations"),
        ("Calls", f"{len(proxy.relayed):,} relayed, {once:,} of them logged exactly once"),
        ("Memory", f"{middle.rss / MB:.0f} MB midway, {last.rss / MB:.0f} MB at the end"),
        (
            "Descriptors",
            f"{before} before, {middle.descriptors:,.0f} midway, {last.descriptors:,.0f} at the end, {after} after",
        ),
    ]
    return rows, log_faults(crowd, ledger) + [fault for fault, failed in checks.items() if failed]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--streams", type=int, default=2000)
    parser.add_argument(
        "--seconds", type=int, default=300, help="in a shorter run, filling caches can look like growth"
    )
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--write", action="store_true", help="put the result in docs/performance.md")
    options = parser.parse_args()
    if options.seconds < 30 or options.streams < 1:
        parser.error("a soak takes at least 30 seconds and one stream")
    allow_many_sockets()
    target = toolbooth("toolbooth", CONFIG, "--workers", str(options.workers))
    with upstream() as port, running(target, port) as proxy:
        rows, faults = soak(proxy, options.streams, options.seconds)
    head = (f"{options.seconds} s, `--workers {options.workers}`", "Failed" if faults else "Passed")
    text = f"{report.table(head, [*rows, *(('Failure', fault) for fault in faults)])}\n\nRun on {report.machine()}."
    report.publish("soak", text, write=options.write)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
