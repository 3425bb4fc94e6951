"""Stretches of a reply in which nothing is a call: reasoning and code samples."""

import re

from transforms.textcalls.reader import BLANKS, Markers, Parse, Reader

_REASONING = {
    **{
        f"<{tag}>": f"</{tag}>"
        for tag in (
            "think",
            "thinking",
            "thought",
            "reasoning",
            "reflection",
            "scratchpad",
            "scratch_pad",
            "seed:think",
        )
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>": "<channel|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_HTML = {"<code>": "</code>", "<code class=": "</code>", "<pre>": "</pre>", "<pre class=": "</pre>", "<!--": "-->"}

CLOSERS = {opener: Markers(closer) for opener, closer in (_REASONING | _HTML).items()}
REASONING_ENDS = frozenset(_REASONING.values())
ELEMENTS = frozenset(("<code>", "<pre>"))

RUNS = {"`": re.compile("`*"), "~": re.compile("~*")}
_IN_LINE = Markers("`", "\n")
_LINE_END = Markers("\n")


def skip_inline_code(reader: Reader, ticks: str) -> Parse[bool]:
    """Reads through the closing backticks. If the line has none, reads through its end and returns False."""
    while (yield from reader.until(_IN_LINE))[1] == "`":
        if "`" + (yield from reader.run(RUNS["`"])) == ticks:
            return True
    return False


def skip_fence(reader: Reader, fence: str) -> Parse[None]:
    """Reads from the start of a fence's first line of code through the marks that close it."""
    depth = 1
    while True:
        yield from reader.run(BLANKS)
        if len((yield from reader.run(RUNS[fence[0]]))) >= len(fence):
            # Models nest fences of one length, which Markdown does not: a label shows the inner one opening.
            depth += 1 if (yield from reader.peek()).isalpha() else -1
            if not depth:
                return
        if not (yield from skip_line(reader)):
            return


def skip_line(reader: Reader) -> Parse[bool]:
    return bool((yield from reader.until(_LINE_END))[1])
