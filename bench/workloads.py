"""The loads that are put on a proxy, each of which gives one figure."""

import asyncio
import statistics
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp

from bench import payloads
from bench.process import Running

_OPEN_STREAMS = 1000
_OPENED_AT_ONCE = 20


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    measure: Callable[[Running, float], Coroutine[Any, Any, float]]


def _session(proxy: Running) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=proxy.headers)


async def _ask(session: aiohttp.ClientSession, url: str, body: bytes) -> str:
    """The id of the reply's call."""
    async with session.post(url, data=body) as reply:
        text = await reply.read()
    # The arguments' last piece shows that the call came whole.
    if reply.status != 200 or b"a.py" not in text or not (call := payloads.call_in(text)):
        raise RuntimeError(f"a wrong reply, with status {reply.status}: {text[:300]!r}")
    return call


async def cpu_per_request(body: bytes, clients: int, proxy: Running, seconds: float) -> float:
    async def client(until: float) -> None:
        proxy.relayed.append(await _ask(session, proxy.url, body))
        while time.monotonic() < until:
            proxy.relayed.append(await _ask(session, proxy.url, body))

    async with _session(proxy) as session:
        # Opens the connections, and gives Node's compiler time to warm up.
        await asyncio.gather(*(client(time.monotonic() + seconds / 6) for _ in range(clients)))
        cpu, done = await _cpu_at_rest(proxy), len(proxy.relayed)
        await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(clients)))
        return (await _cpu_at_rest(proxy) - cpu) * 1000 / (len(proxy.relayed) - done)


async def _cpu_at_rest(proxy: Running) -> float:
    # Logging follows the reply, and belongs to its cost.
    await asyncio.sleep(0.1)
    return proxy.cpu_seconds()


async def added_latency(proxy: Running, seconds: float) -> float:
    body, direct_url = payloads.small_request(), f"http://127.0.0.1:{proxy.upstream_port}{payloads.ROUTE}"
    added, until = [], time.monotonic() + seconds
    async with _session(proxy) as session:
        while time.monotonic() < until:
            start = time.perf_counter()
            await _ask(session, direct_url, body)
            direct = time.perf_counter() - start
            proxy.relayed.append(await _ask(session, proxy.url, body))
            added.append(time.perf_counter() - start - 2 * direct)
    return statistics.median(added) * 1000


async def memory_per_stream(proxy: Running, seconds: float) -> float:
    async def open_stream() -> None:
        replies.append(reply := await session.post(proxy.url, data=body, raise_for_status=True))
        await reply.content.readany()

    body, replies = payloads.agent_request("idle"), list[aiohttp.ClientResponse]()
    before, give_up = proxy.rss(), time.monotonic() + seconds * 3
    async with _session(proxy) as session:
        while len(replies) < _OPEN_STREAMS and time.monotonic() < give_up:
            await asyncio.gather(*(open_stream() for _ in range(_OPENED_AT_ONCE)))
        grown = proxy.rss() - before
        for reply in replies:
            reply.close()
    return grown / len(replies) / 1000


WORKLOADS = [
    Workload("agent", "CPU ms per request", partial(cpu_per_request, payloads.agent_request("paced"), 32)),
    Workload("burst", "CPU ms per request", partial(cpu_per_request, payloads.agent_request("burst"), 8)),
    Workload("small", "CPU ms per request", partial(cpu_per_request, payloads.small_request(), 16)),
    Workload("latency", "ms added", added_latency),
    Workload("memory", "KB per open stream", memory_per_stream),
]
