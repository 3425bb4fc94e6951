"""A tool call, free of any API's wire format."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["native", "text", "builtin", "hosted"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as the model made it. `arguments` is the raw JSON text, which may be malformed."""

    id: str | None
    name: str
    arguments: str | None = None


@dataclass(slots=True, eq=False)
class Call:
    """A call assembled from a reply, with what policy and the log need to know about it."""

    id: str | None
    name: str
    arguments: str
    source: Source = "native"
    choice: int = 0
    namespace: str | None = None
    free_text: bool = False
    complete: bool = True
    blocked: bool = False
