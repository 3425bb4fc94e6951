"""Globs and regular expressions that run in time linear in the text, whoever wrote either."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import re2


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def check_regex(pattern: str) -> None:
    try:
        _compile(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"{cause} (the syntax is RE2's, which has no look-around or back-references)") from None


def regex_finds(pattern: str, text: str) -> bool:
    return _compile(pattern).search(text.encode(errors="replace")) is not None


@lru_cache(maxsize=4096)
def _segments(glob: str) -> tuple[str, ...]:
    return tuple(glob.casefold().split("*"))


def glob_matches(glob: str, text: str) -> bool:
    """`*` is any run of characters, `?` any one, and `[a-c]` one of a set. Letter case is ignored."""
    if "?" in glob or "[" in glob:
        # It also matches itself, for the sake of names with brackets, such as `claude[1m]`.
        return glob.casefold() == text.casefold() or regex_finds(_glob_regex(glob), text)
    first, *rest = _segments(glob)
    text = text.casefold()
    if not rest:
        return text == first
    at, end = len(first), len(text) - len(rest[-1])
    if at > end or not text.startswith(first) or not text.endswith(rest[-1]):
        return False
    for segment in rest[:-1]:
        if (at := text.find(segment, at, end)) < 0:
            return False
        at += len(segment)
    return True


@lru_cache(maxsize=4096)
def _glob_regex(glob: str) -> str:
    parts, at = [], 0
    while at < len(glob):
        char, close = glob[at], glob.find("]", at + 2)
        if char == "[" and close > 0:
            members = glob[at + 1 : close]
            escaped = "".join(c if c == "-" else f"\\x{{{ord(c):x}}}" for c in members.removeprefix("!"))
            parts.append(f"[{'^' * members.startswith('!')}{escaped}]")
            at = close
        else:
            parts.append({"*": ".*", "?": "."}.get(char) or f"\\x{{{ord(char):x}}}")
        at += 1
    return f"(?is)\\A{''.join(parts)}\\z"


def check_glob(glob: str) -> None:
    if not glob:
        raise ValueError("an empty pattern matches nothing")
    try:
        check_regex(_glob_regex(glob))
    except ValueError:
        raise ValueError(f"{glob!r} has a bad [set]") from None


def check_globs(globs: Iterable[str]) -> None:
    for glob in globs:
        check_glob(glob)
        if any(char in glob for char in ",;|"):
            raise ValueError(f'{glob!r} reads as one name: give several as a list, as in ["a", "b"]')
        if glob.startswith("^") or glob.endswith("$") or "\\" in glob:
            raise ValueError(f'{glob!r} looks like a regex: write a glob, as in "gpt-*"')


def any_glob_matches(globs: Iterable[str], texts: Iterable[str]) -> bool:
    return any(glob_matches(glob, text) for text in texts for glob in globs)
