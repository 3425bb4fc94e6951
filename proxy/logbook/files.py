"""One log, read from a file, a gzip archive or a pipe, and followed as it grows or is replaced."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator

import click

from proxy.logbook.decoding import LOST, Lines
from transforms.printable import printable

STDIN = "-"

_CHUNK = 2**16
_REMEMBERED = 1024


class UnreadableLog(click.ClickException):
    def __init__(self, path: str, cause: Exception) -> None:
        name = "standard input" if path == STDIN else printable(path)
        super().__init__(f"cannot read {name}: {printable(getattr(cause, 'strerror', None) or str(cause))}")


def total_size(paths: Iterable[str]) -> int | None:
    """None if any is a pipe, which has no size and cannot be read again."""
    found = [_status(path) for path in paths]
    return sum(each.st_size for each in found) if all(stat.S_ISREG(each.st_mode) for each in found) else None


def _status(path: str) -> os.stat_result:
    try:
        return os.fstat(0) if path == STDIN else os.stat(path)
    except OSError as error:
        raise UnreadableLog(path, error) from None


def read_lines(path: str, advance: Callable[[int], None]) -> Iterator[bytes]:
    """Every line to the end. `advance` is told how many of the file's own bytes each read took."""
    lines = Lines()
    try:
        with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as file:
            stream: io.BufferedIOBase = gzip.GzipFile(fileobj=file) if _is_gzip(file) else file
            seekable, position = file.seekable(), 0
            while data := stream.read1(_CHUNK):
                taken = file.tell() - position if seekable else len(data)
                position += taken
                advance(taken)
                yield from lines.feed(data)
    except EOFError:
        # An archive cut short is a torn log: what came before the cut is good.
        yield from lines.finish() or [LOST]
    except (OSError, zlib.error) as error:
        raise UnreadableLog(path, error) from None
    else:
        yield from lines.finish()


def _is_gzip(file: io.BufferedReader) -> bool:
    return file.peek(2).startswith(b"\x1f\x8b")


class Follower:
    """Reads what has been added to the file of one name, whichever file that is by now."""

    def __init__(self, path: str, advance: Callable[[int], None]) -> None:
        self._path = path
        self._advance = advance
        self._file: io.BufferedReader | None = None
        self._lines = Lines()
        self._last_read = b""
        self._archive = False

    def poll(self) -> Iterator[bytes]:
        """The lines completed since the last poll."""
        try:
            if self._file:
                # Asked first, so that nothing can be written to the old file after its last read.
                replaced = self._replaced(self._file)
                yield from self._read(self._file)
                if not replaced:
                    return
                yield from self._start_over()
                self.close()
            if not self._archive:
                yield from self._open()
        except OSError as error:
            raise UnreadableLog(self._path, error) from None

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> Iterator[bytes]:
        try:
            self._file = open(self._path, "rb")  # noqa: SIM115 (it stays open between polls)
        except FileNotFoundError:
            return
        if _is_gzip(self._file):
            self._archive = True
            self.close()
            yield from read_lines(self._path, self._advance)
        else:
            yield from self._read(self._file)

    def _replaced(self, file: io.BufferedReader) -> bool:
        try:
            named = os.stat(self._path)
        except FileNotFoundError:
            return False
        # While the new file is empty, the writer may not have noticed it yet.
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(file.fileno()))

    def _read(self, file: io.BufferedReader) -> Iterator[bytes]:
        while True:
            # By content, since a truncated file may have grown past its old size between two reads.
            kept = len(self._last_read)
            if os.pread(file.fileno(), kept, file.tell() - kept) != self._last_read:
                yield from self._start_over()
                file.seek(0)
            if not (data := file.read1(_CHUNK)):
                return
            self._last_read = (self._last_read + data)[-_REMEMBERED:]
            self._advance(len(data))
            yield from self._lines.feed(data)

    def _start_over(self) -> list[bytes]:
        lines, self._lines, self._last_read = self._lines, Lines(), b""
        return lines.finish()
