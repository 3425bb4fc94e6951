"""The script in Chat Completions."""

import json

from interop.scripted.turn import Heard, new_id, pieces

_USAGE = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}


def hear(body):
    return Heard(
        tools=[tool["function"]["name"] for tool in body.get("tools") or ()],
        forced=body.get("tool_choice") not in (None, "auto", "none"),
        results=[message["content"] for message in body["messages"] if message["role"] == "tool"],
    )


def whole(said):
    message = {"role": "assistant", "content": said.text or None}
    if said.calls:
        message["tool_calls"] = [_call(call, json.dumps(call.arguments)) for call in said.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish(said)}
    return _envelope("chat.completion") | {"choices": [choice], "usage": _USAGE}


def frames(said):
    envelope = _envelope("chat.completion.chunk")
    for delta in _deltas(said):
        yield _frame(envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield _frame(envelope | {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish(said)}]})
    yield _frame(envelope | {"choices": [], "usage": _USAGE})
    yield "data: [DONE]\n\n"


def _deltas(said):
    yield {"role": "assistant", "content": ""}
    yield from ({"content": piece} for piece in pieces(said.text))
    for index, call in enumerate(said.calls):
        yield {"tool_calls": [{"index": index} | _call(call, "")]}
        for piece in pieces(json.dumps(call.arguments)):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish(said):
    return "tool_calls" if said.calls else "stop"


def _envelope(kind):
    return {"id": new_id("chatcmpl"), "object": kind, "created": 1, "model": "scripted"}


def _frame(chunk):
    return f"data: {json.dumps(chunk)}\n\n"
