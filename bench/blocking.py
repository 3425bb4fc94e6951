"""A plain blocking client, for single large transfers."""

import contextlib
import http.client
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bench.payloads import MB, ROUTE
from bench.process import Running

Body = bytes | Iterable[bytes]


@dataclass
class Received:
    status: int
    # toolbooth's own error code.
    code: str | None
    size: int
    whole: bool
    has_notice: bool = False


@contextlib.contextmanager
def post(proxy: Running, body: Body, headers: dict[str, str] | None = None) -> Iterator[http.client.HTTPResponse]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=60)) as connection:
        connection.request("POST", ROUTE, body, proxy.headers | (headers or {}))
        yield connection.getresponse()


def exchange(proxy: Running, body: Body, headers: dict[str, str] | None = None) -> Received:
    with post(proxy, body, headers) as reply:
        received = Received(reply.status, reply.getheader("x-toolbooth-error"), 0, whole=False)
        with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
            while piece := reply.read1(MB):
                received.size += len(piece)
                received.has_notice |= b"[toolbooth] blocked" in piece
            received.whole = not reply.length
        return received
