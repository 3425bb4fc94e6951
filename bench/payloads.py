"""The Chat Completions requests and replies that every benchmark sends."""

import re
from typing import Any

import orjson

ROUTE = "/v1/chat/completions"
HEADERS = {"content-type": "application/json", "authorization": "Bearer unused"}
MB = 1_000_000
# The upstream swaps this for a new id in each reply, so that every call can be found in the log.
CALL_ID = b"call_############"
DONE = b"data: [DONE]\n\n"

_NUMBERED_CALL = re.compile(rb"call_\d{12}")
# 4 KB with quotes, line breaks and a letter outside ASCII, which each cost a parser something.
_FILE = '    label = names.get("café") or fallback(row, width=80)  # by its name\n' * 56


def request(
    model: str, *, tools: int = 1, steps: int = 0, stream: bool = True, prompt: str = "Fix the build."
) -> bytes:
    """`model` names the upstream's script. Each step is an earlier call and its result."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": prompt}]
    for step in range(steps):
        call = _call(f"earlier_{step}", f'{{"path":"src/{step}.py"}}')
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": _FILE},
        ]
    declaration = {
        "description": "Returns a file's text. " * (21 if steps else 1),
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    }
    declared = [{"type": "function", "function": {"name": f"read_{n}", **declaration}} for n in range(tools)]
    return orjson.dumps({"model": model, "stream": stream, "messages": messages, "tools": declared})


def small_request() -> bytes:
    return request("whole", stream=False)


def agent_request(model: str) -> bytes:
    return request(model, tools=20, steps=40)


def whole_reply(text: str | None = None) -> bytes:
    message = {"role": "assistant", "content": text, "tool_calls": [_call(CALL_ID.decode(), '{"path":"a.py"}')]}
    usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    return orjson.dumps({**_envelope("chat.completion"), "choices": [choice], "usage": usage})


def reply_events(words: int, pieces: int, padding: str = "") -> list[bytes]:
    """Text, then one call whose arguments come in pieces. No two events are alike, as LiteLLM aborts on that."""
    arguments = ['{"path":"', *(f"p{n}{padding}/" for n in range(pieces - 2)), 'a.py"}']
    return [
        _event({"role": "assistant", "content": ""}),
        *(_event({"content": f" t{n}{padding}"}) for n in range(words)),
        _event({"tool_calls": [{"index": 0, **_call(CALL_ID.decode(), "")}]}),
        *(_event({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}) for piece in arguments),
        _event({}, "tool_calls"),
        DONE,
    ]


def call_in(reply: bytes) -> str | None:
    found = _NUMBERED_CALL.search(reply)
    return found[0].decode() if found else None


def _call(call_id: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": "read_0", "arguments": arguments}}


def _envelope(kind: str) -> dict[str, Any]:
    return {
        "id": "chatcmpl-" + "b" * 29,
        "object": kind,
        "created": 1_700_000_000,
        "model": "gpt-4o-2024-08-06",
        "service_tier": "default",
        "system_fingerprint": "fp_" + "b" * 10,
    }


def _event(delta: dict[str, Any], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
    return b"data: %b\n\n" % orjson.dumps({**_envelope("chat.completion.chunk"), "choices": [choice]})
