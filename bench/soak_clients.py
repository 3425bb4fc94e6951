"""The soak's clients: each keeps one request open, and now and then meets or causes a fault."""

import asyncio
import contextlib
import random
import socket
import time
from collections import Counter
from dataclasses import dataclass, field

import aiohttp

from bench import payloads
from bench.process import Running

READ_TIMEOUT = 10
GUARDED_HEADER = "x-guarded"
# Longer than the read timeout, which must not take a stalled client for a silent upstream.
_STALL_SECONDS = READ_TIMEOUT + 5
_RAMP_SECONDS = 20


@dataclass(frozen=True)
class Scenario:
    name: str
    share: float
    model: str
    # What the log must say, and what the client must see: a whole reply, a cut, a status, or its own leaving.
    outcome: str
    ending: str
    stalls: bool = False


SCENARIOS = [
    Scenario("ordinary", 79, "slow", "ok", "whole"),
    Scenario("upstream resets", 4, "reset", "truncated", "cut"),
    Scenario("upstream resets", 2, "reset_at_once", "upstream_error", "502"),
    Scenario("silent upstreams", 4, "silent", "truncated", "cut"),
    Scenario("silent upstreams", 2, "silent_at_once", "upstream_error", "504"),
    Scenario("vanishing clients", 8, "slow", "client_gone", "left"),
    Scenario("stalled clients", 0.5, "flood", "ok", "whole", stalls=True),
    Scenario("stalled clients", 0.5, "flood", "client_gone", "left", stalls=True),
]


@dataclass
class Crowd:
    proxy: Running
    open: int = 0
    played: Counter[str] = field(default_factory=Counter)
    surprises: Counter[str] = field(default_factory=Counter)
    # By request id.
    expected: dict[str, Scenario] = field(default_factory=dict)

    async def run(self, streams: int, until: float) -> None:
        connector = aiohttp.TCPConnector(limit=0, socket_factory=_narrow_socket)
        timeout = aiohttp.ClientTimeout(total=120)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout, headers=self.proxy.headers) as session:
            await asyncio.gather(*(self._client(session, random.Random(seed), until) for seed in range(streams)))

    async def _client(self, session: aiohttp.ClientSession, chance: random.Random, until: float) -> None:
        await asyncio.sleep(chance.uniform(0, _RAMP_SECONDS))
        while time.monotonic() < until and self.proxy.child.poll() is None:
            [scenario] = chance.choices(SCENARIOS, [one.share for one in SCENARIOS])
            self.played[scenario.name] += 1
            self.open += 1
            try:
                ending = await self._play(session, scenario, chance)
            except (aiohttp.ClientError, TimeoutError) as error:
                ending = type(error).__name__
            self.open -= 1
            if ending != scenario.ending:
                self.surprises[f"{scenario.name} ended as {ending}, not {scenario.ending}"] += 1

    async def _play(self, session: aiohttp.ClientSession, scenario: Scenario, chance: random.Random) -> str:
        # A new conversation each time, so that anything kept per conversation would show as growth.
        body = payloads.request(scenario.model, tools=5, steps=4, prompt=f"Task {chance.getrandbits(64)}")
        headers = {GUARDED_HEADER: chance.choice(("yes", "no"))}
        got = bytearray()
        async with session.post(self.proxy.url, data=body, headers=headers) as reply:
            self.expected[reply.headers["x-toolbooth-request-id"]] = scenario
            try:
                if scenario.stalls:
                    await asyncio.sleep(_STALL_SECONDS)
                if scenario.ending == "left":
                    await _leave_early(reply, got, 0 if scenario.stalls else chance.randint(1, 19))
                    return "left"
                async for piece in reply.content.iter_any():
                    got += piece
            except aiohttp.ClientPayloadError:
                return "cut"
            finally:
                if call := payloads.call_in(bytes(got)):
                    self.proxy.relayed.append(call)
        if reply.status != 200:
            return str(reply.status)
        return "whole" if call and got.endswith(payloads.DONE) else "a clean ending that lacks events"


async def _leave_early(reply: aiohttp.ClientResponse, got: bytearray, events: int) -> None:
    """After some events, or two seconds into a held call: either way before the reply's end."""
    with contextlib.closing(reply), contextlib.suppress(TimeoutError):
        while got.count(b"\n\n") < events and not reply.content.at_eof():
            async with asyncio.timeout(2):
                got += await reply.content.readany()


def _narrow_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Left alone, the kernel can grow a receive buffer until a whole flood fits, and then nothing stalls."""
    client = socket.socket(*address[:3])
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
    return client
