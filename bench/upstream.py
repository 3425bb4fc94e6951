"""A model server in a process of its own. A request's `model` names the script that answers it."""

import asyncio
import contextlib
import gzip
import itertools
import multiprocessing
import random
import re
import socket
import struct
from collections.abc import Iterator
from functools import cache

import uvloop

from bench.payloads import CALL_ID, MB, reply_events, whole_reply

HUGE_REPLY_BYTES = 50 * MB
OVERSIZED_REPLY_BYTES = 1000 * MB
TICK_SECONDS = 0.002

_MODEL = re.compile(rb'"model": ?"(\w+)"')
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_SSE = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_JSON = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n%bcontent-length: %d\r\n\r\n"
_END = b"0\r\n\r\n"
_numbers = itertools.count()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


@cache
def _chunks(words: int, pieces: int, padding: int = 0) -> list[bytes]:
    return [*map(_chunk, reply_events(words, pieces, " word" * (padding // 5))), _END]


def _numbered(data: bytes) -> bytes:
    return data.replace(CALL_ID, b"call_%012d" % next(_numbers)) if CALL_ID in data else data


class _Scripts:
    """Each public method is a model."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def whole(self) -> None:
        self._json(whole_reply())

    async def paced(self) -> None:
        await self._stream(_chunks(150, 50), 0.004)

    async def burst(self) -> None:
        self._writer.write(_SSE + _numbered(b"".join(_chunks(150, 50))))

    async def idle(self) -> None:
        await self._stream(_chunks(150, 50)[:3])
        await self._reader.read()

    async def ticking(self) -> None:
        await self._stream(_chunks(30_000, 2), TICK_SECONDS)

    async def slow(self) -> None:
        await self._stream(_chunks(14, 6), random.uniform(0.5, 1.5))

    async def reset(self) -> None:
        # Anywhere: in the text, inside the call, or after it.
        await self._stream(_chunks(14, 6)[: random.randint(1, 23)], 0.5)
        await self.reset_at_once()

    async def reset_at_once(self) -> None:
        self._writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._writer.transport.abort()

    async def silent(self) -> None:
        await self._stream(_chunks(14, 6)[: random.randint(1, 23)], 0.5)
        await self.silent_at_once()

    async def silent_at_once(self) -> None:
        await self._reader.read()

    async def flood(self) -> None:
        """More than the kernel's buffers take, so that a client that stops reading holds the proxy up."""
        await self._stream(_chunks(800, 2, 10_000))

    async def huge_whole(self) -> None:
        self._json(whole_reply("word " * (HUGE_REPLY_BYTES // 5)))

    async def huge_text(self) -> None:
        await self._stream(_chunks(HUGE_REPLY_BYTES // 4000, 2, 3700))

    async def huge_call(self) -> None:
        await self._stream(_chunks(0, HUGE_REPLY_BYTES // 4000, 3700))

    async def oversized_event(self) -> None:
        start = _chunk(b'data: {"choices":[{"index":0,"delta":{"content":"')
        await self._stream([start, *[_chunk(b"a" * MB)] * (OVERSIZED_REPLY_BYTES // MB), _chunk(b'"}}]}\n\n'), _END])

    async def many_values(self) -> None:
        event = b'data: {"choices":[],"extra":[%b0]}\n\n' % (b"[[]]," * (4 * MB))
        await self._stream([_chunk(event), *_chunks(1, 2)])

    async def oversized_gzip(self) -> None:
        start, middle, end = map(gzip.compress, (b'{"choices":[{"message":{"content":"', b"a" * MB, b'"}}]}'))
        self._json(start + middle * (OVERSIZED_REPLY_BYTES // MB) + end, b"content-encoding: gzip\r\n")

    def _json(self, body: bytes, headers: bytes = b"") -> None:
        self._writer.write(_JSON % (headers, len(body)) + _numbered(body))

    async def _stream(self, chunks: list[bytes], pause: float = 0) -> None:
        self._writer.write(_SSE)
        for chunk in chunks:
            if self._writer.is_closing():
                raise ConnectionResetError
            self._writer.write(_numbered(chunk))
            await self._writer.drain()
            if pause and chunk is not _END:
                await asyncio.sleep(pause)


async def _read_request(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    if not head.startswith(b"POST"):
        return b""
    if length := _LENGTH.search(head):
        return await reader.readexactly(int(length[1]))
    pieces = []
    while size := int(await reader.readuntil(), 16):
        pieces.append((await reader.readexactly(size + 2))[:size])
    await reader.readuntil()
    return b"".join(pieces)


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    scripts = _Scripts(reader, writer)
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while model := _MODEL.search(await _read_request(reader)):
            await getattr(scripts, model[1].decode())()
        writer.write(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")


def _serve(listener: socket.socket) -> None:
    async def serve() -> None:
        server = await asyncio.start_server(_converse, sock=listener, backlog=4096, limit=1 << 20)
        await server.serve_forever()

    uvloop.run(serve())


@contextlib.contextmanager
def upstream() -> Iterator[int]:
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,), daemon=True)
        process.start()
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        process.kill()
        process.join()
