"""Reading values as people type them: in another letter case, with stray spaces, quoted, or alone for a list.

Whatever has only one sensible meaning gets it. Anything else is an error that names the key.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import inspect

from proxy.config.model import Config, ConfigError

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def to_config(values: dict[str, Any]) -> Config:
    tidied = _tidy(values, inspect.type_info(Config), "")
    try:
        return msgspec.convert(tidied, Config)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).rpartition(" - at `$.")
        cause = re.sub(r"Expected `(?:int|float)` ", "must be ", cause).replace("Object missing", "lacks the")
        cause = cause.replace("Expected `str` of length >= 1", "must not be empty")
        raise ConfigError(f"{path.replace('`', '')}: {cause}" if cause else str(error)) from None


def _tidy(value: Any, kind: inspect.Type, path: str) -> Any:
    match kind:
        case inspect.Metadata() if isinstance(value, str) and (kind.extra or {}).get("verbatim"):
            return value
        case inspect.Metadata():
            return _tidy(value, kind.type, path)
        case inspect.UnionType():
            return _tidy_union(value, kind, path)
        case inspect.VarTupleType():
            items = value if isinstance(value, list) else [value]
            return [_tidy(item, kind.item_type, f"{path}[{n}]") for n, item in enumerate(items)]
        case inspect.StructType() if isinstance(value, dict):
            return _tidy_table(value, kind, path)
        case inspect.DictType() if isinstance(value, dict):
            return {key.strip(): _tidy(item, kind.value_type, f"{path}.{key}") for key, item in value.items()}
        case inspect.LiteralType() if isinstance(value, str) and value.strip().lower() in kind.values:
            return value.strip().lower()
        case inspect.StrType() if isinstance(value, str) or type(value) is int:
            return _tidy_text(str(value), path)
        case inspect.BoolType() if str(value).strip().lower() in _BOOLEANS:
            return _BOOLEANS[str(value).strip().lower()]
        case inspect.IntType() | inspect.FloatType() if (number := _number(value)) is not None:
            if isinstance(number, int) or isinstance(kind, inspect.FloatType):
                return number
    raise _wrong(value, [kind], path)


def _tidy_union(value: Any, kind: inspect.UnionType, path: str) -> Any:
    options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
    tables = [option for option in options if isinstance(option, inspect.StructType)]
    if len(options) == 1 or (tables and isinstance(value, dict)):
        return _tidy(value, (tables or options)[0], path)
    if tables and isinstance(value, str):
        value = _tidy_text(value, path)
    for option in options:
        try:
            return _tidy(value, option, path)
        except ConfigError:
            continue
    raise _wrong(value, options, path)


def _tidy_table(table: dict[str, Any], kind: inspect.StructType, path: str) -> dict[str, Any]:
    fields = {_fold(field.name): field for field in kind.fields}
    if not table and kind.fields and not path.endswith(("server", "log", "match")) and "." in path:
        raise ConfigError(f"{path}: the table is empty: fill it in or remove it")
    tidied = {}
    for key, value in table.items():
        field = fields.get(_fold(key))
        where = f"{path}.{key}".lstrip(".")
        if field is None:
            raise ConfigError(f"{where}: unknown key; {_suggest(key, [field.name for field in kind.fields])}")
        if field.name in tidied:
            raise ConfigError(f"{where}: {field.name} is set twice, in two spellings: remove one")
        tidied[field.name] = _tidy(value, field.type, where)
    return tidied


def _fold(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def _suggest(key: str, known: list[str]) -> str:
    for table in msgspec.structs.fields(Config):
        kind = inspect.type_info(table.type)
        kind = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind
        if isinstance(kind, inspect.StructType) and key != "name" and key in [field.name for field in kind.fields]:
            return f"it belongs under {f'[[{table.name}]]' if table.default == () else f'[{table.name}]'}"
    close = difflib.get_close_matches(key.lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(known)}"


def _tidy_text(text: str, path: str) -> str:
    text = text.strip()
    for char in text:
        if unicodedata.category(char) in ("Cc", "Cf"):
            raise ConfigError(f"{path}: it holds the invisible character U+{ord(char):04X}: type it again, in '…'")
    return text


def _number(value: Any) -> int | float | None:
    if isinstance(value, str) and re.fullmatch(r"[+-]?\d[\d_]{0,30}(\.\d+)?", value.strip()):
        text = value.strip().replace("_", "")
        value = float(text) if "." in text else int(text)
    if type(value) is float and value.is_integer():
        return int(value)
    return value if type(value) in (int, float) else None


def _wrong(value: Any, kinds: Iterable[inspect.Type], path: str) -> ConfigError:
    shown = "a table" if isinstance(value, dict) else "a list" if isinstance(value, list) else repr(value)[:60]
    return ConfigError(f"{path}: {shown} will not do: write {' or '.join(map(_describe, kinds))}")


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _describe(kind.type)
        case inspect.LiteralType():
            return "one of " + ", ".join(f'"{value}"' for value in kind.values)
        case inspect.StructType():
            return f'a table such as {{ {kind.fields[0].name} = "…" }}'
    names = {"BoolType": "true or false", "IntType": "a whole number", "FloatType": "a number", "DictType": "a table"}
    return names.get(type(kind).__name__, "text in quotes")
