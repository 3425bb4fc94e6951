"""What the scripted model does."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from interop.scripted import chat, messages, responses
from interop.scripted.turn import Call, Said
from tests.support.model_server import Answer

_APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


@dataclass(frozen=True)
class Script:
    """Calls the client's shell tool once for each command, all in one reply, then reads the results back.

    Whenever tool_choice demands a call it makes them again, so an agent that is forced on every step never ends.
    """

    tool: str
    argument: str
    commands: tuple[str, ...]
    only_if_forced: bool = False
    as_text: bool = False

    def __call__(self, asked):
        if (api := _APIS.get(urlsplit(asked.path).path)) is None:
            return Answer([b'{"error": {"message": "no such route"}}'], status=404)
        said = self.reply(api.hear(asked.json))
        if asked.json.get("stream"):
            return Answer([frame.encode() for frame in api.frames(said)], "text/event-stream")
        return Answer([json.dumps(api.whole(said)).encode()])

    def reply(self, heard):
        if heard.results and not heard.forced:
            return Said(f"I read {json.dumps(heard.results)}")
        if self.tool not in heard.tools or (self.only_if_forced and not heard.forced):
            return Said("I need no tool.")
        calls = tuple(Call(self.tool, {self.argument: command}) for command in self.commands)
        return Said("\n".join(map(_markup, calls))) if self.as_text else Said(calls=calls)


def _markup(call):
    return f"<tool_call>\n{json.dumps({'name': call.name, 'arguments': call.arguments})}\n</tool_call>"
