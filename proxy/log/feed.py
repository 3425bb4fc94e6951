"""Recent events, for viewers who each read at their own pace."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator
from itertools import islice

MAX_EVENTS = 10_000
_MAX_BYTES = 16 << 20
_EVENTS_PER_PIECE = 200


class Feed:
    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()
        self._bytes = 0
        # The number of the oldest line kept.
        self._first = 0
        # In every id, so that an id from before a restart is not taken for one of these.
        self._run = secrets.token_hex(4)
        self._changed = asyncio.Event()
        self._closed = False

    def add(self, text: bytes) -> None:
        lines = self._lines
        fresh = text.split(b"\n")[:-1]
        lines += fresh
        self._bytes += len(text) - len(fresh)
        while len(lines) > MAX_EVENTS or self._bytes > _MAX_BYTES:
            self._bytes -= len(lines.popleft())
            self._first += 1
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def follow(self, last_id: str) -> AsyncIterator[bytes]:
        """Whole SSE events, from after `last_id` or else from the oldest kept."""
        run, _, number = last_id.partition("-")
        at = int(number) + 1 if run == self._run and number.isdecimal() and len(number) < 20 else self._first
        while not self._closed:
            if at < self._first:
                gap, at = self._first - at, self._first
                yield b'id: %s-%d\ndata: {"event":"feed_gap","count":%d}\n\n' % (self._run.encode(), at - 1, gap)
            elif lines := list(islice(self._lines, at - self._first, at - self._first + _EVENTS_PER_PIECE)):
                frames = [
                    b"id: %s-%d\ndata: %s\n\n" % (self._run.encode(), n, line) for n, line in enumerate(lines, at)
                ]
                at += len(lines)
                yield b"".join(frames)
            else:
                self._changed.clear()
                await self._changed.wait()
