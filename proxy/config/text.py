"""From a config file's bytes to TOML values, however an editor saved it."""

import codecs
import re
import tomllib
from typing import Any

from proxy.config.model import ConfigError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_HINTS = (
    (r"[“”‘’]", "it has curly quotes: use straight ones"),
    (r"[\u00a0\u200b\u2009\u202f\u3000]", "it has a no-break or invisible space: type it again"),
    (r'"[^"]*\\', "a backslash in \"…\" starts an escape: write regexes and Windows paths in '…'"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in lower case"),
    (r"^\s*```", "remove the Markdown fence"),
    (r"^\s*(;|//)", "comments start with #"),
    (r"^\s*[\w-]+\s*:", "write key = value, not key: value"),
    (r"=\s*(#|$)", "the key has no value"),
    (r"=\s*\[?\s*(?!true|false)[A-Za-z*]", 'text needs quotes, as in key = "value"'),
    (r"=\s*\d+\s*[A-Za-z,]", "write a plain number, with no unit or separator"),
)


def decode(data: bytes) -> str:
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line}: this is not {encoding.upper()}: save the file as UTF-8") from None
    return re.sub(r"\r+\n?", lambda found: "\n" * (1 if "\n" in found[0] else len(found[0])), text.lstrip("\ufeff"))


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ConfigError("the file is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).rpartition(" (at ")
        lines = text.rstrip().split("\n")
        found = re.match(r"line (\d+)", where)
        number = min(int(found[1]), len(lines)) if found else len(lines)
        hint = next((hint for pattern, hint in _HINTS if re.search(pattern, lines[number - 1])), None)
        if cause.startswith("Cannot"):
            hint = "a key or table stands twice: remove one, or write [[rules]] for a list of tables"
        raise ConfigError(f"line {number}: {cause}; {hint or 'check its quotes, commas and brackets'}") from None
