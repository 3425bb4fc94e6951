"""The part of toolbooth that carries traffic: all of a lone process's work, or one worker's."""

import asyncio
import contextlib
import gc
import resource
import socket
import time

from starlette.types import Message, Receive, Scope, Send

from proxy.admin import PREFIX, Views, admin_app
from proxy.config.settings import Settings
from proxy.log.journal import Journal
from proxy.relay.app import Relay
from proxy.relay.record import new_request_id
from proxy.relay.shared import Shared
from proxy.server.http import HttpServer

# How long a balancer gets to see `connection: close` before idle connections are closed under it.
_HANDOVER_SECONDS = 0.5
_MAX_DESCRIPTORS = 1 << 20


class Node:
    def __init__(self, settings: Settings, listeners: list[socket.socket], journal: Journal, views: Views) -> None:
        _tune_process()
        self._relay = Relay(Shared(settings, journal))
        self._admin = admin_app(self._relay, views)
        self._http = HttpServer(self._route, listeners)
        self._clock = asyncio.create_task(self._relay.keep_time())
        self._deadline = float("inf")

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Relayed traffic skips Starlette's middleware, which would add a call to every piece of every reply.
        path = scope["path"]
        if not (path.startswith(PREFIX) and path[len(PREFIX) : len(PREFIX) + 1] in ("", "/")):
            return await self._relay(scope, receive, send)

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                request_id = (b"x-toolbooth-request-id", new_request_id().encode())
                message = {**message, "headers": [*message["headers"], request_id]}
            await send(message)

        # A viewer that stopped reading is dropped, and that is no error.
        with contextlib.suppress(TimeoutError):
            await self._admin(scope, receive, send_with_id)
        return None

    def open_streams(self) -> int:
        return len(self._relay.open)

    async def apply(self, _text: str, settings: Settings) -> None:
        self._relay.shared.settings = settings

    def hurry(self) -> None:
        self._deadline = 0

    async def drain(self) -> None:
        """Lets open requests finish for `drain_seconds`, then cuts them.

        While those go on, the port stays open to answer 503 on the health route and to serve what a balancer
        still sends. It closes at half time at the latest, so that late requests get the other half.
        """
        relay, seconds, start = self._relay, self._relay.shared.settings.server.drain_seconds, time.monotonic()
        relay.draining, self._deadline = True, min(self._deadline, start + seconds)
        earlier = set(relay.open)
        while (now := time.monotonic()) < min(start + seconds / 2, self._deadline):
            earlier &= relay.open
            if not earlier and (now > start + _HANDOVER_SECONDS or not self._http.has_connections):
                break
            await asyncio.sleep(0.05)
        serving = self._http.stop_listening()
        # The server notices within its tenth of a second, and may accept a request until then.
        await asyncio.wait([serving], timeout=0.2)
        while relay.open and time.monotonic() < self._deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        relay.cut_all()
        # Ended replies may still have bytes on their way out.
        while self._http.has_unsent_bytes and time.monotonic() < self._deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.05)
        self._http.drop_connections()
        await asyncio.wait([serving], timeout=5)
        self._clock.cancel()
        await relay.shared.upstreams.close()


def _tune_process() -> None:
    # Each stream takes two descriptors, and the usual soft limit is 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = _MAX_DESCRIPTORS if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    # Parsing a request makes thousands of objects that hold no cycle, and each would count towards a collection.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
