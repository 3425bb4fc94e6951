"""Ending a task's work from outside it, with a cause."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Interruption:
    """A block in which `interrupt(cause)` makes whatever is being awaited raise `cause`.

    Tasks started with `beside` end with the block.
    """

    def __init__(self) -> None:
        self._task: asyncio.Task[Any] | None = None
        self._cause: Exception | None = None
        self._helpers: list[asyncio.Task[None]] = []

    def __enter__(self) -> None:
        self._task = asyncio.current_task()

    def __exit__(self, *_: object) -> None:
        task, self._task = self._task, None
        while self._helpers:
            self._helpers.pop().cancel()
        if self._cause is not None and task is not None:
            task.uncancel()
            try:
                raise self._cause from None
            finally:
                # Its traceback leads back here, and a cycle would keep the whole exchange in memory.
                self._cause = None

    def interrupt(self, cause: Exception) -> None:
        if self._task is not None and self._cause is None:
            self._cause = cause
            self._task.cancel()

    def beside(self, work: Coroutine[Any, Any, None]) -> None:
        if self._task is None:
            work.close()
        else:
            self._helpers = [*(task for task in self._helpers if not task.done()), asyncio.create_task(work)]
