"""The fuzzer's bytes as a series of decisions. Random bytes seldom make JSON, so harnesses build their inputs."""

import copy

ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 10**30, 1.5, "", " ", "x", "{}", "\ud83d", "null", "bash", "ba", "sh"),
    *('{"command": "rm -rf /"}', "rm -rf /", "function", "custom", "tool_use", "text", "stop", "tool_calls"),
    *("message", "function_call", "shell_call", "namespace", "mcp", "assistant", "user", "tool"),
    *([], [None], [[]], [{}], ["x"], {}, {"type": []}, {"command": "rm -rf /"}, {"name": "bash"}),
]


class Choices:
    def __init__(self, data):
        self._data, self._at = data, 0

    def __bool__(self):
        return self._at < len(self._data)

    def below(self, limit):
        size = 1 if limit <= 256 else 2
        self._at += size
        return int.from_bytes(self._data[self._at - size : self._at]) % limit

    def flag(self):
        return bool(self.below(2))

    def pick(self, options):
        return options[self.below(len(options))]

    def pieces(self, data):
        size = self.pick([1, 2, 7, 61, 500]) + len(data) // 200
        return [data[at : at + size] for at in range(0, len(data), size)]

    def spelling(self, tokens):
        """The rest of the input as a run of tokens."""
        return [self.pick(tokens) for _ in range(len(self._data) - self._at)]

    def damage(self, root):
        """Replaces, removes, copies or moves one value anywhere in a JSON document."""
        slots = list(_slots(root))
        if not slots:
            return
        (holder, key), (source, name) = self.pick(slots), self.pick(slots)
        action, borrowed = self.below(4), copy.deepcopy(source[name])
        if action == 0:
            holder[key] = copy.deepcopy(self.pick(ODD_VALUES))
        elif action == 1:
            del holder[key]
        elif action == 2:
            holder[key] = borrowed
        elif isinstance(holder, list):
            holder.insert(key, copy.deepcopy(self.pick(holder)))
        else:
            holder[str(name)] = borrowed


def _slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])
