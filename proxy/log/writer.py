"""Writing lines from a thread, so that a slow or full log never stalls traffic and no loss is silent."""

import contextlib
import os
import select
import stat
import threading
from collections import deque
from collections.abc import Callable

_MAX_QUEUED_BYTES = 32 << 20
_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 5.0


class Output:
    """An open descriptor."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        # Whether it ends in the middle of a line.
        self.torn = False

    def refresh(self) -> None:
        """Called before each batch."""


class LogFile(Output):
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._open()

    def _open(self) -> None:
        # Arguments can be private even when redacted, hence the mode.
        self.fd = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._stat, self.torn = os.fstat(self.fd), False
        if stat.S_ISREG(self._stat.st_mode) and self._stat.st_size:
            with contextlib.suppress(OSError), open(self._path, "rb") as file:
                file.seek(-1, os.SEEK_END)
                self.torn = file.read(1) != b"\n"

    def refresh(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.stat(self._path), self._stat):
                return
        rotated = self.fd
        self._open()
        os.close(rotated)


class Writer:
    def __init__(self, output: Output, describe_loss: Callable[[int], bytes]) -> None:
        self._output, self._describe_loss = output, describe_loss
        self._queue: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._queued_bytes = self._unreported = 0
        self._closing = self._failing = False
        # Every line lost so far.
        self.dropped = 0
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)
        self._thread.start()

    def put(self, lines: bytes) -> None:
        with self._changed:
            if self._queued_bytes > _MAX_QUEUED_BYTES:
                self._lose(lines)
            else:
                self._queue.append(lines)
                self._queued_bytes += len(lines)
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        with self._changed:
            lost = self._unreported + sum(lines.count(b"\n") for lines in self._queue)
        if lost:
            warn(f"{lost} log events were lost (log_dropped)").join(1)

    def _lose(self, lines: bytes) -> None:
        count = lines.count(b"\n")
        self._unreported += count
        self.dropped += count

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._queue or self._closing, _RETRY_SECONDS if self._unreported else None
                )
                lines, lost = self._queue[0] if self._queue else b"", self._unreported
                last = self._closing and not self._queue
            reported = bool(lost) and not self._write(self._describe_loss(lost))
            unwritten = self._write(lines)
            with self._changed:
                self._unreported -= lost * reported
                self._lose(unwritten)
                if lines:
                    self._queued_bytes -= len(self._queue.popleft())
            if last:
                return

    def _write(self, lines: bytes) -> bytes:
        """Returns what could not be written."""
        output, rest = self._output, memoryview(lines)
        try:
            output.refresh()
            while rest:
                try:
                    if output.torn and len(rest) == len(lines):
                        os.write(output.fd, b"\n")
                        output.torn = False
                    written = os.write(output.fd, rest)
                except BlockingIOError:
                    select.select([], [output.fd], [])
                    continue
                output.torn, rest, self._failing = rest[written - 1] != ord("\n"), rest[written:], False
        except OSError as error:
            if not self._failing:
                warn(f"the log cannot be written ({error.strerror}): events are counted as log_dropped until it can")
            self._failing = True
        return bytes(rest)


def warn(message: str) -> threading.Thread:
    """From a thread of its own, since standard error may be the very pipe that is stuck."""

    def write() -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"toolbooth: {message}\n".encode())

    thread = threading.Thread(target=write, daemon=True)
    thread.start()
    return thread
