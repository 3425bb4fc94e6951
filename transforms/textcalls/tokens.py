"""Formats made of a model's special tokens, which a server that does not know them prints as text."""

import re

from transforms.jsontext import Object
from transforms.textcalls.drafts import Draft
from transforms.textcalls.jsoncalls import read_arguments
from transforms.textcalls.names import NAME, Names
from transforms.textcalls.pythonic import read_keywords
from transforms.textcalls.reader import Markers, Mismatch, Parse, Reader


def deepseek(*words: str) -> tuple[str, ...]:
    """A DeepSeek token, and the ASCII look-alikes that distilled models write."""
    return tuple(f"<{bar}{gap.join(words)}{bar}>" for bar in "｜|" for gap in "▁_")


_CALL_END = Markers(*deepseek("tool", "call", "end"))
_DEEPSEEK_SEPARATOR = Markers(*deepseek("tool", "sep"))
_KIMI_ARGUMENTS = Markers("<|tool_call_argument_begin|>")
_MISTRAL_ID = Markers("[CALL_ID]")
_MISTRAL_ARGUMENTS = Markers("[ARGS]")
_GEMMA_NAME = re.compile(r"[\w.:\-]*")
_HARMONY_WORDS = re.compile(r"[\w.=/\- ]*")
_HARMONY_HEADER = Markers("<|channel|>", "<|constrain|>")
_HARMONY_MESSAGE = Markers("<|message|>")
_HARMONY_END = Markers("<|end|>")
_HARMONY_RECIPIENT = re.compile(r"to=([\w.\-]+)")


def read_mistral(reader: Reader, names: Names, name: str) -> Parse[list[Draft]]:
    if (yield from reader.take(_MISTRAL_ID)):
        yield from reader.run(NAME)
    yield from reader.take(_MISTRAL_ARGUMENTS)
    return [Draft(name, (yield from read_arguments(reader)))]


def read_deepseek(reader: Reader, names: Names, marker: str) -> Parse[list[Draft]]:
    """V3 writes `function<sep>name` and V3.1 `name<sep>`. Kimi, whose token is V3's in ASCII, has `name:0`."""
    yield from reader.space()
    written = yield from reader.run(NAME)
    if (yield from reader.peek()) == ":" or (yield from reader.sees(_KIMI_ARGUMENTS)):
        return (yield from _read_kimi(reader, names.require(reader, written)))
    yield from reader.expect(_DEEPSEEK_SEPARATOR)
    if written == "function":
        yield from reader.space()
        written = (yield from reader.run(NAME)) or written
    return [Draft(names.require(reader, written), (yield from _arguments_if_any(reader)))]


def _read_kimi(reader: Reader, name: str) -> Parse[list[Draft]]:
    yield from reader.accept(":")
    yield from reader.run(NAME)
    yield from reader.space()
    yield from reader.take(_KIMI_ARGUMENTS)
    return [Draft(name, (yield from _arguments_if_any(reader)))]


def _arguments_if_any(reader: Reader) -> Parse[Object]:
    yield from reader.space()
    return {} if (yield from reader.sees(_CALL_END)) else (yield from read_arguments(reader))


def read_gemma(reader: Reader, names: Names, marker: str) -> Parse[list[Draft]]:
    name = yield from names.read(reader, _GEMMA_NAME)
    yield from reader.space()
    if (yield from reader.peek()) == "(":
        return [Draft(name, (yield from read_keywords(reader, "=:")))]
    if (yield from reader.peek()) != "{":
        raise Mismatch
    return [Draft(name, (yield from read_arguments(reader)))]


def read_harmony(reader: Reader, names: Names, marker: str) -> Parse[list[Draft]]:
    """Reads a message's header, where the recipient may come before or after the channel, and then its body."""
    parts = [marker + (yield from reader.run(_HARMONY_WORDS))]
    while (yield from reader.take(_HARMONY_HEADER)):
        parts.append((yield from reader.run(_HARMONY_WORDS)))
    header = " ".join(parts)
    has_body = yield from reader.take(_HARMONY_MESSAGE)
    if recipient := _HARMONY_RECIPIENT.search(header):
        name = names.require(reader, recipient[1])
        yield from reader.space()
        if not has_body and (yield from reader.peek()) != "{":
            raise Mismatch
        return [Draft(name, (yield from read_arguments(reader)))]
    reader.release()
    if not has_body:
        raise Mismatch
    if "analysis" in header:
        yield from reader.until(_HARMONY_END)
    return []
