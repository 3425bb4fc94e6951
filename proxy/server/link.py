"""How a worker and the supervisor talk: one JSON message a line on a socket pair, and views over a Unix socket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import msgspec

from proxy.admin import Views
from proxy.config.source import Source

MAX_LINE_BYTES = 1 << 30


class Start(msgspec.Struct):
    source: Source
    config: str
    listeners: list[int]
    views_path: str


class RemoteViews:
    """A worker's window on the supervisor's hub."""

    def __init__(self, path: str) -> None:
        self._path = path

    async def metrics(self) -> bytes:
        return b"".join([piece async for piece in self._ask("metrics")])

    def events(self, last_id: str) -> AsyncIterator[bytes]:
        return self._ask(f"events {last_id[:100]}")

    async def _ask(self, question: str) -> AsyncIterator[bytes]:
        reader, writer = await asyncio.open_unix_connection(self._path)
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
            writer.write(f"{question}\n".encode())
            while True:
                yield await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


async def answer_views(views: Views, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def put(piece: bytes) -> None:
        writer.write(len(piece).to_bytes(4) + piece)
        await writer.drain()

    async def answer(what: str, last_id: str) -> None:
        with contextlib.suppress(ConnectionError):
            if what == "metrics":
                await put(await views.metrics())
            else:
                async for piece in views.events(last_id):
                    await put(piece)

    async def hang_up() -> None:
        with contextlib.suppress(ConnectionError):
            await reader.read()

    what, _, last_id = (await reader.readline()).decode().strip().partition(" ")
    tasks = [asyncio.create_task(answer(what, last_id)), asyncio.create_task(hang_up())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        writer.close()
