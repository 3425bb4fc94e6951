"""uvicorn, set up for a proxy, with signals left to the caller."""

import asyncio
import contextlib
import logging
import re
import socket
from collections.abc import Callable, Iterator
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from proxy.server.listener import BACKLOG

# Above the idle time of the SDKs' pools and of common balancers, so that it is never toolbooth that closes first.
_IDLE_SECONDS = 75
_H2C_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)
# Cutting a reply and refusing a WebSocket are deliberate, and the request's own event says so.
_EXPECTED = ("ASGI callable returned without", "Unsupported upgrade", "No supported WebSocket", "Invalid HTTP request")


class _Corkable:
    """A transport that can send two writes as one. uvicorn spends a system call on a reply's head alone."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.write: Callable[[bytes], None] = transport.write
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def cork(self) -> None:
        self.write = self._keep

    def _keep(self, head: bytes) -> None:
        self._head, self.write = head, self._uncork

    def _uncork(self, body: bytes) -> None:
        head, self._head, self.write = self._head, b"", self._transport.write
        self.write(head + body)


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        corkable = _Corkable(transport)
        self.transport, self.app_state = cast(asyncio.Transport, corkable), {"cork": corkable.cork}
        # uvicorn times out a connection only after its first request.
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def data_received(self, data: bytes) -> None:
        # Java's HTTP client offers HTTP/2 this way, and uvicorn then loses the body. The offer can be ignored.
        if not (self.cycle and self.cycle.more_body) and b"h2c\r\n" in data[:8192]:
            head, blank, body = data.partition(b"\r\n\r\n")
            data = _H2C_OFFER.sub(b"", head + blank) + body
        super().data_received(data)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith(_EXPECTED)


class HttpServer:
    def __init__(self, app: ASGIApp, listeners: list[socket.socket]) -> None:
        logging.getLogger("uvicorn.error").addFilter(_is_unexpected)
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve(listeners))

    @property
    def has_connections(self) -> bool:
        return bool(self._server.server_state.connections)

    @property
    def has_unsent_bytes(self) -> bool:
        """Whether a connection that is closing still has bytes for its client."""
        return any(transport.is_closing() and transport.get_write_buffer_size() for transport in self._transports())

    def stop_listening(self) -> asyncio.Task[None]:
        """The task ends once every connection has."""
        self._server.should_exit = True
        return self._serving

    def drop_connections(self) -> None:
        for transport in self._transports():
            transport.abort()

    def _transports(self) -> list[asyncio.Transport]:
        return [one.transport for one in self._server.server_state.connections if isinstance(one, _Protocol)]
