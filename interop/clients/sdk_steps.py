"""Talks to a real model through the official SDKs, and prints each reply as they assembled it.

Reads {api, streamed, request, history, steps} on stdin. Until a reply has no call, or for `steps` replies,
it answers each call with `result` and asks again.
"""

import json
import sys

job = json.load(sys.stdin)
history = job["history"]


def ask(resource, final, **request):
    if not job["streamed"]:
        return resource.create(**job["request"], **request)
    with resource.stream(**job["request"], **request) as stream:
        return getattr(stream, final)()


def chat_step():
    from openai import OpenAI

    message = ask(OpenAI().chat.completions, "get_final_completion", messages=history).choices[0].message
    calls = message.tool_calls or []
    history.append(message)
    history.extend({"role": "tool", "tool_call_id": call.id, "content": job["result"]} for call in calls)
    return message.content or "", [(call.function.name, json.loads(call.function.arguments)) for call in calls]


def responses_step():
    from openai import OpenAI

    response = ask(OpenAI().responses, "get_final_response", input=history)
    calls = [item for item in response.output if item.type == "function_call"]
    history.extend(response.output)
    history.extend({"type": "function_call_output", "call_id": call.call_id, "output": job["result"]} for call in calls)
    return response.output_text, [(call.name, json.loads(call.arguments)) for call in calls]


def messages_step():
    from anthropic import Anthropic

    content = ask(Anthropic().messages, "get_final_message", messages=history).content
    calls = [block for block in content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": job["result"]} for call in calls]
    history.extend([{"role": "assistant", "content": content}, {"role": "user", "content": results}])
    return "".join(block.text for block in content if block.type == "text"), [(call.name, call.input) for call in calls]


step = {"chat": chat_step, "responses": responses_step, "messages": messages_step}[job["api"]]
for _ in range(job["steps"]):
    text, calls = step()
    print(json.dumps({"text": text, "calls": calls}))
    if not calls:
        break
