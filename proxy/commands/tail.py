"""`toolbooth tail`: a log as arrow lines."""

import heapq
import os
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any

import click

from proxy.log.terminal import render
from proxy.logbook.files import STDIN, Follower, read_lines, total_size
from proxy.logbook.filters import Filter, is_problem
from proxy.logbook.options import chosen_filter, chosen_logs, log_options
from proxy.logbook.output import Output, open_output
from proxy.logbook.records import Entry, Parser
from transforms.printable import printable

FOLLOW_BACKLOG = 20
POLL_SECONDS = 0.1


@click.command(short_help="Show a log's tool calls, results and problems.")
@click.option("-f", "--follow", is_flag=True, help="Keep showing new events, across rotation and truncation.")
@click.option(
    "-n",
    "--lines",
    "last",
    metavar="N",
    type=click.IntRange(min=0),
    help=f"Start with the last N lines.  [default: all; {FOLLOW_BACKLOG} with --follow and no --since]",
)
@click.option("-p", "--problems", is_flag=True, help="Only blocks, loops, history faults, repairs and failures.")
@click.option("--json", "as_json", is_flag=True, help="Print the matching events whole, as JSON Lines.")
@log_options
def tail(logs: tuple[str, ...], follow: bool, last: int | None, as_json: bool, colour: str, **filters: Any) -> None:
    """Show a log's tool calls, results and problems, one line each, with the time and a tag for
    the conversation.

    LOG is a file written by --log-file, plain or gzipped; several are merged by time. With none,
    or with -, standard input is read. Globs ignore case, and a filter given twice matches either value.

    \b
    Examples:
      toolbooth tail -f toolbooth.jsonl
      toolbooth tail toolbooth.jsonl* --problems --since 2h
      docker logs -f toolbooth | toolbooth tail --tool 'file_*'
    """
    paths, wanted = chosen_logs(logs), chosen_filter(**filters)
    awaited = [path for path in paths if follow and path != STDIN and not os.path.exists(path)]
    size = total_size(path for path in paths if path not in awaited)
    piped = size is None or STDIN in paths
    if follow and piped and len(paths) > 1:
        raise click.UsageError("--follow takes files, or one pipe on its own")
    with open_output(colour, size) as output:
        viewer = _Viewer(output, wanted, as_json=as_json, live=size is None)
        for path in awaited:
            output.remark(f"waiting for {printable(path)} to appear")
        try:
            if follow and not piped:
                _follow(paths, viewer, output, FOLLOW_BACKLOG if last is None and not wanted.since else last)
            else:
                # A followed pipe has no last lines to wait for.
                viewer.show([read_lines(path, output.advance) for path in paths], None if follow else last)
        except KeyboardInterrupt:
            with suppress(OSError):
                output.remark(viewer.parser.complaint())
            raise
        output.remark(viewer.parser.complaint())


class _Viewer:
    def __init__(self, output: Output, wanted: Filter, *, as_json: bool, live: bool) -> None:
        self.parser = Parser()
        self._output = output
        self._wanted = wanted
        self._as_json = as_json
        self._live = live

    def show(self, sources: list[Iterable[bytes]], last: int | None = None) -> None:
        chosen = [self._wanted.apply(self.parser.parse(lines)) for lines in sources]
        entries: Iterable[Entry] = heapq.merge(*chosen, key=lambda entry: entry[0].timestamp)
        if not self._as_json:
            entries = ((record, b"") for record, _ in entries if record.line or is_problem(record))
        for record, raw in entries if last is None else deque(entries, min(last, sys.maxsize)):
            if self._as_json:
                self._output.write(_safe_json(raw), "utf-8")
            elif line := render(record.as_event(), colour=self._output.colour):
                self._output.write(line)
            if self._live:
                self._output.flush()


def _follow(paths: list[str], viewer: _Viewer, output: Output, last: int | None) -> None:
    with ExitStack() as stack:
        followers = [stack.enter_context(closing(Follower(path, output.advance))) for path in paths]
        viewer.show([follower.poll() for follower in followers], last)
        output.end_progress()
        while True:
            output.wait(POLL_SECONDS)
            viewer.show([follower.poll() for follower in followers])


def _safe_json(raw: bytes) -> str:
    """The same JSON, with nothing in it that a terminal would obey."""
    text = raw.decode(errors="replace")
    # Raw tabs and returns can only stand between values, where an escape would not be JSON.
    return printable(text.replace("\t", " ").replace("\r", " "))
