"""`toolbooth stats`: a log added up by tool, model and rule."""

import json
from typing import Any

import click

from proxy.logbook.files import read_lines, total_size
from proxy.logbook.options import chosen_filter, chosen_logs, log_options
from proxy.logbook.output import open_output
from proxy.logbook.records import Parser
from proxy.logbook.report import report
from proxy.logbook.summary import Summary
from transforms.printable import printable


@click.command(short_help="Add up a log by tool, model and rule.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every row.")
@click.option(
    "--top", metavar="N", type=click.IntRange(min=0), default=30, show_default=True, help="Rows per table; 0 for all."
)
@log_options
def stats(logs: tuple[str, ...], as_json: bool, top: int, colour: str, **filters: Any) -> None:
    """Add up a log: per tool its calls, blocks, loops, time and result size; per model how often
    tool_choice was obeyed; per rule what it blocked, or would have in shadow.

    LOG is a file written by --log-file, plain or gzipped. With none, or with -, standard input is
    read. Globs ignore case, and a filter given twice matches either value.

    \b
    Examples:
      toolbooth stats toolbooth.jsonl*
      toolbooth stats toolbooth.jsonl --since 2h --model 'qwen*' --json
    """
    paths, wanted = chosen_logs(logs), chosen_filter(**filters)
    parser, summary = Parser(), Summary()
    with open_output(colour, total_size(paths)) as output:
        for path in paths:
            for record, _ in wanted.apply(parser.parse(read_lines(path, output.advance))):
                summary.add(record)
        figures = {"skipped_lines": parser.skipped, **summary.figures()}
        if as_json:
            for line in json.dumps(figures, indent=2, ensure_ascii=False).split("\n"):
                output.write(printable(line), "utf-8")
        else:
            for line in report(figures, top=top, colour=output.colour):
                output.write(line)
        output.remark(parser.complaint())
