"""Bytes and values in, values out: everything toolbooth knows about tool calls, with no I/O.

The names in `__all__` are the public API, and work without a server.
"""

from transforms.arguments import get_int, get_string
from transforms.arrow import format_tool_call
from transforms.calls import ToolCall
from transforms.choice import ToolChoice
from transforms.textcalls import extract_text_calls

__all__ = ["ToolCall", "ToolChoice", "extract_text_calls", "format_tool_call", "get_int", "get_string"]
