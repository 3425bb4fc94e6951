"""A tool loop on the openai package, with its stream helpers."""

import json

from openai import OpenAI
from task import API, MAX_STEPS, MODEL, PROMPT, SCHEMA, STREAMED, bash

client = OpenAI()
history = [{"role": "user", "content": PROMPT}]


def chat_step():
    tool = {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}
    request = {"model": MODEL, "messages": history, "tools": [tool]}
    if STREAMED:
        with client.chat.completions.stream(**request) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        message = client.chat.completions.create(**request).choices[0].message
    history.append(message)
    for call in message.tool_calls or ():
        output = bash(**json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": output})
    return None if message.tool_calls else message.content


def responses_step():
    request = {"model": MODEL, "input": history, "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA}]}
    if STREAMED:
        with client.responses.stream(**request) as stream:
            response = stream.get_final_response()
    else:
        response = client.responses.create(**request)
    history.extend(response.output)
    calls = [item for item in response.output if item.type == "function_call"]
    for call in calls:
        output = bash(**json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
    return None if calls else response.output_text


step = {"chat": chat_step, "responses": responses_step}[API]
print(next(answer for _ in range(MAX_STEPS) if (answer := step()) is not None))
