"""Reading the chunks of a Chat Completions reply."""

from typing import Any

from transforms.apis.chat import rewrite
from transforms.apis.chat.assembler import Assembler
from transforms.apis.chat.choices import CALL_FINISHES, Choice, Piece, text_of
from transforms.arguments import arguments_text
from transforms.calls import Call
from transforms.jsontext import Object, as_int, as_object, as_objects, as_text
from transforms.reply.reader import PART_SIZE, Changes, Reader, Repair, read_usage
from transforms.request import Request
from transforms.sse import Event


class ChatReader(Reader):
    def __init__(self, request: Request, repair: Repair, limit: int, seed: str) -> None:
        super().__init__(request, repair, limit, seed)
        self._choices: dict[int, Choice] = {}

    def feed(self, event: Event, value: Object) -> bool:
        if value.get("error"):
            self.error = value
        if usage := value.get("usage"):
            self.usage |= read_usage(as_object(usage), input_tokens="prompt_tokens", output_tokens="completion_tokens")
        choices = value.get("choices")
        if type(choices) is not list:
            if self.mending and self.error is not value:
                self.repairs.add("empty_event")
                event.edit()["choices"] = []
            return False
        hold = False
        for position, fields in enumerate(choices):
            if isinstance(fields, dict):
                hold |= self._feed_choice(event, position, fields)
        return hold

    def _feed_choice(self, event: Event, position: int, fields: Object) -> bool:
        index, delta = fields.get("index"), fields.get("delta")
        if type(index) is not int:
            index = position
            self._mend(event, position, "index", index=index)
        if not isinstance(delta, dict):
            delta = {}
            self._mend(event, position, "null_delta", delta={})
        choice = self._choices.get(index) or self._open(index)

        if content := delta.get("content"):
            text = self.texts.get(index) or self.text(index)
            if self.promoting:
                event.part = [*(event.part or ()), Piece(position, text.length)]
            text.add(content if type(content) is str else text_of(content))
        hold = False
        if len(delta) > ("content" in delta) or "message" in fields:
            hold = self._feed_calls(event, position, choice, delta, fields)
        if finish := fields.get("finish_reason"):
            choice.finish = finish
            hold = hold or finish in CALL_FINISHES
        return hold

    def _feed_calls(self, event: Event, position: int, choice: Choice, delta: Object, fields: Object) -> bool:
        if "executed_tools" in delta:
            self._feed_hosted(choice, delta["executed_tools"])
        key, entries, legacy = "delta", delta.get("tool_calls"), delta.get("function_call")
        if not entries and not legacy:
            # Some servers repeat the message so far in each chunk, and some clients read that.
            message = as_object(fields.get("message"))
            key, entries, legacy = "message", message.get("tool_calls"), message.get("function_call")
            if not entries and not legacy:
                return False
        if key == "message" or ("message" in fields and as_object(fields["message"]).get("tool_calls")):
            self.ambiguities.add("framing")
        if legacy and any(as_object(legacy).values()):
            if entries or not self.request.legacy:
                self.repairs.add("legacy_call")
            if not entries:
                choice.calls.add({"index": 0, "type": "function", "function": legacy})
                return True
        if type(entries) is not list:
            if not entries:
                return False
            self.repairs.add("framing")
            entries = [entries]
        for number, entry in enumerate(entries):
            if not isinstance(entry, dict):
                self.repairs.add("empty_event")
                continue
            function = entry.get("function")
            if isinstance(function, dict) and isinstance(function.get("arguments"), dict):
                exact = event.exact()["choices"][position][key]["tool_calls"]
                entry = exact[number] if isinstance(exact, list) else exact
            choice.calls.add(entry)
            choice.modern = True
        return True

    def _feed_hosted(self, choice: Choice, tools: Any) -> None:
        """Groq reports what it ran itself, once before and once after."""
        for number, tool in enumerate(as_objects(tools)):
            name = as_text(tool.get("name")) or as_text(tool.get("type"))
            call = Call(None, name, arguments_text(tool.get("arguments")), "hosted", choice.index)
            index = as_int(tool.get("index"))
            choice.hosted.setdefault(number if index is None else index, call)
            self.kept += PART_SIZE + len(call.arguments)

    def _open(self, index: int) -> Choice:
        self.kept += PART_SIZE
        choice = self._choices[index] = Choice(index, Assembler(self, index))
        return choice

    def _mend(self, event: Event, position: int, repair: str, **fields: Any) -> None:
        if self.mending:
            self.repairs.add(repair)
            event.edit()["choices"][position].update(fields)

    def choices(self) -> list[int]:
        return list(self._choices) or [0]

    def needs_id(self, call: Call) -> bool:
        return not self.request.legacy or self._choices[call.choice].modern

    def assemble(self) -> list[Call]:
        calls: list[Call] = []
        for choice in self._choices.values():
            calls += [*choice.hosted.values(), *choice.calls.finish()]
        return calls

    def finish_is_true(self) -> bool:
        return all(
            choice.true_finish([draft.call for draft in choice.calls.drafts], self.request.legacy) == choice.finish
            for choice in self._choices.values()
        )

    def rewrite(self, held: list[Event], changes: Changes) -> list[Event]:
        for index in changes.notices.keys() - self._choices.keys():
            self._open(index)
        return rewrite.rewrite(self, self._choices, held, changes)
