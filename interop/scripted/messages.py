"""The script in Anthropic Messages."""

import json

from interop.scripted.turn import Heard, new_id, pieces


def hear(body):
    blocks = [block for message in body["messages"] for block in message["content"] if isinstance(block, dict)]
    return Heard(
        tools=[tool["name"] for tool in body.get("tools") or ()],
        forced=(body.get("tool_choice") or {}).get("type") in ("any", "tool"),
        results=[block["content"] for block in blocks if block["type"] == "tool_result"],
    )


def whole(said):
    text = [{"type": "text", "text": said.text}] if said.text else []
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in said.calls]
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": text + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 9, "output_tokens": 3},
    }


def frames(said):
    for kind, fields in _events(whole(said)):
        yield f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def _events(message):
    yield "message_start", {"message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            parts = pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": 3}}
    yield "message_stop", {}
