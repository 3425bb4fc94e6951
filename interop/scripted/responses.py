"""The script in Responses."""

import json

from interop.scripted.turn import Heard, new_id, pieces

_USAGE = {
    "input_tokens": 9,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens": 3,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 12,
}


def hear(body):
    return Heard(
        tools=[tool["name"] for tool in body.get("tools") or () if tool["type"] == "function"],
        forced=body.get("tool_choice") not in (None, "auto", "none"),
        results=[item["output"] for item in body["input"] if item.get("type") == "function_call_output"],
    )


def whole(said):
    output = [_message(said.text)] if said.text else []
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": output + [_call(call) for call in said.calls],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _USAGE,
    }


def frames(said):
    for number, (step, fields) in enumerate(_events(whole(said))):
        event = {"type": f"response.{step}", "sequence_number": number} | fields
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _message(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed", "content": [part]}


def _call(call):
    item = {"type": "function_call", "id": new_id("fc"), "status": "completed"}
    return item | {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}


def _events(response):
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        empty, inner = ({"content": []}, _text) if item["type"] == "message" else ({"arguments": ""}, _arguments)
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        yield from inner(item, {"output_index": index, "item_id": item["id"]})
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


def _text(item, place):
    [part], place = item["content"], place | {"content_index": 0}
    yield "content_part.added", place | {"part": part | {"text": ""}}
    yield from (("output_text.delta", place | {"delta": piece, "logprobs": []}) for piece in pieces(part["text"]))
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}


def _arguments(item, place):
    yield from (("function_call_arguments.delta", place | {"delta": piece}) for piece in pieces(item["arguments"]))
    yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
