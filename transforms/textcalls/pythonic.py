"""`name(key="value")`, alone, in a row or in a list."""

import re

from transforms.jsontext import Object
from transforms.textcalls.drafts import Draft, put
from transforms.textcalls.literals import more, read_key, read_value
from transforms.textcalls.names import NAME, Names
from transforms.textcalls.reader import BLANKS, Mismatch, Parse, Reader

_SEPARATORS = re.compile(r"[\s,;]*")


def read_keywords(reader: Reader, signs: str = "=") -> Parse[Object]:
    """Reads `(key=value, …)`. A positional argument has no name to go by, and marks code rather than a call."""
    if not (yield from reader.accept("(")):
        raise Mismatch
    arguments: Object = {}
    while (yield from more(reader, ")", first=not arguments)):
        if (yield from reader.peek()) in "\"'":
            raise Mismatch
        key = yield from read_key(reader, signs)
        put(arguments, key, (yield from read_value(reader, python=True)))
    return arguments


def read_row(reader: Reader, names: Names, name: str) -> Parse[list[Draft]]:
    """Reads the arguments of `name`, and any calls that follow after a comma or a semicolon."""
    drafts = [Draft(name, (yield from read_keywords(reader)))]
    while reader.held is not None:
        end = reader.position
        yield from reader.run(BLANKS)
        if (yield from reader.accept(",;")):
            yield from reader.run(_SEPARATORS)
            written = yield from reader.run(NAME)
            if written and (yield from reader.peek()) == "(":
                drafts.append(Draft(names.resolve(written), (yield from read_keywords(reader))))
                continue
        reader.back_to(end)
        break
    return drafts


def read_list(reader: Reader, names: Names, *, marked: bool) -> Parse[list[Draft]]:
    """Reads the rest of `[a(…), b(…)]`. With no marker before it, its first name must be a tool's."""
    drafts: list[Draft] = []
    while (yield from more(reader, "]", first=not drafts)):
        if marked or drafts:
            name = names.resolve((yield from reader.run(NAME)))
        else:
            name = names.require(reader, (yield from reader.run(NAME, names.begins)))
        drafts.append(Draft(name, (yield from read_keywords(reader))))
    return drafts
