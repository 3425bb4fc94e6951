"""What the script hears and says, free of any API's wire format."""

import secrets
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heard:
    tools: list[str]
    # The request's tool_choice demands a call.
    forced: bool
    results: list


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass(frozen=True)
class Said:
    text: str = ""
    calls: tuple[Call, ...] = ()


def new_id(prefix):
    return f"{prefix}_{secrets.token_hex(6)}"


def pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]
