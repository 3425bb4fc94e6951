"""Reading the events of a Messages reply."""

from typing import Any

from transforms.apis.messages import rewrite
from transforms.apis.messages.blocks import Block, true_stop_reason
from transforms.arguments import arguments_text
from transforms.calls import Call
from transforms.jsontext import Object, as_int, as_object, as_objects, as_text
from transforms.reply.reader import PART_SIZE, Changes, Reader, Repair, read_usage
from transforms.request import Request
from transforms.sse import Event


class MessagesReader(Reader):
    def __init__(self, request: Request, repair: Repair, limit: int, seed: str) -> None:
        super().__init__(request, repair, limit, seed)
        self._blocks: list[Block] = []
        self._by_label: dict[int | None, Block] = {}
        self._counts: dict[str, int] = {}
        self._stop_reason: Any = None

    def feed(self, event: Event, value: Object) -> bool:
        kind = as_text(value.get("type")) or event.name
        if self.mending and kind and event.name != kind and kind.isidentifier():
            # The SDK drops an event that has no name.
            self.repairs.add("framing")
            event.edit()
            event.name = kind
        if kind == "content_block_delta":
            return self._feed_delta(event, as_int(value.get("index")), as_object(value.get("delta")))
        if kind == "content_block_start":
            block = self._open(as_object(event.exact().get("content_block")), as_int(value.get("index")))
            return self._place(event, block, as_int(value.get("index")))
        if kind == "content_block_stop" and (stopped := self._by_label.get(as_int(value.get("index")))):
            stopped.stopped = True
            return self._place(event, stopped, as_int(value.get("index")))
        if kind == "message_start":
            message = as_object(event.exact().get("message"))
            self._count(message.get("usage"))
            self._stop_reason = message.get("stop_reason")
            blocks = [self._open(start, len(self._blocks)) for start in as_objects(message.get("content"))]
            event.part = blocks
            for block in blocks:
                block.stopped = True
            return any(block.is_client_call for block in blocks)
        if kind == "message_delta":
            self._count(value.get("usage"))
            self._stop_reason = as_object(value.get("delta")).get("stop_reason") or self._stop_reason
            return bool(self._stop_reason == "tool_use")
        if kind == "message_stop":
            self.ended = True
        elif kind == "error":
            self.error = value
        return False

    def _open(self, start: Object, label: int | None) -> Block:
        block = Block(len(self._blocks), start)
        self._blocks.append(block)
        self._by_label[label] = self._by_label[None] = block
        self.kept += PART_SIZE
        kind = as_text(start.get("type"))
        if kind.endswith("tool_use"):
            block.call = Call(
                as_text(start.get("id")) or None,
                as_text(start.get("name")),
                arguments_text(start.get("input")),
                "native" if kind == "tool_use" else "hosted",
                namespace=as_text(start.get("toolset_name") or start.get("server_name")) or None,
            )
            self.kept += len(block.call.arguments)
        else:
            # Results of hosted tools can be large, and nothing here reads them again.
            block.start = {"type": kind}
            if kind == "text":
                text = self.text()
                if text.length:
                    text.add("\n")
                block.offset = text.length
                text.add(as_text(start.get("text")))
        return block

    def _feed_delta(self, event: Event, label: int | None, delta: Object) -> bool:
        block, kind = self._by_label.get(label), delta.get("type")
        if kind == "input_json_delta":
            if block is None or block.offset is not None:
                # Arguments that belong to no call: as a nameless one they can be neither missed nor allowed.
                block = self._open({"type": "tool_use"}, label)
                self.repairs.add("framing")
            if piece := arguments_text(delta.get("partial_json")):
                block.fragments.pieces.append(piece)
                self.kept += len(piece)
        elif block is None:
            return False
        elif kind == "text_delta" and block.offset is not None:
            text = self.text()
            self._place(event, block, label, text.length)
            text.add(as_text(delta.get("text")))
            return False
        return self._place(event, block, label)

    def _place(self, event: Event, block: Block, label: int | None, offset: int | None = None) -> bool:
        if self.mending:
            event.part = (block, offset)
            if label != block.index:
                self.repairs.add("index")
                event.edit()["index"] = block.index
        return block.is_client_call

    def _count(self, usage: Any) -> None:
        self._counts |= read_usage(
            as_object(usage),
            fresh="input_tokens",
            written="cache_creation_input_tokens",
            read="cache_read_input_tokens",
            output="output_tokens",
        )
        if inputs := [count for name, count in self._counts.items() if name != "output"]:
            self.usage["input_tokens"] = sum(inputs)
        if "output" in self._counts:
            self.usage["output_tokens"] = self._counts["output"]

    def assemble(self) -> list[Call]:
        for block in self._blocks:
            if (call := block.call) is None:
                continue
            regular = isinstance(block.start.get("input"), dict)
            if block.fragments.pieces:
                if block.is_client_call and call.arguments not in ("", "{}"):
                    self.ambiguities.add("arguments")
                call.arguments = block.fragments.arguments()
                regular = call.arguments == "".join(block.fragments.pieces)
            elif not block.stopped and call.arguments == "{}":
                # Only the placeholder came.
                call.arguments = ""
            if block.is_client_call and not regular:
                self.repairs.add("arguments")
        return [block.call for block in self._blocks if block.call]

    def finish_is_true(self) -> bool:
        made = [block.call for block in self._blocks if block.call and block.is_client_call]
        return bool(true_stop_reason(self._stop_reason, made) == self._stop_reason)

    def rewrite(self, held: list[Event], changes: Changes) -> list[Event]:
        return rewrite.Rewriter(self.text(), self._blocks, changes).rewrite(held)
