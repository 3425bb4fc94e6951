"""The clients under test, and how each is started."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from interop.installed import NODE_COMMANDS, PYTHON

_PROGRAMS = Path(__file__).with_name("clients")
_PROMPT = "Make the file."
_ALL_APIS = ("chat", "responses", "messages")


@dataclass(frozen=True)
class Client:
    name: str
    api: str
    streamed: bool
    needs: Path
    argv: list
    env: dict = field(default_factory=dict)
    # Its shell tool, and the argument that holds the command.
    tool: str = "bash"
    argument: str = "command"

    def __str__(self):
        return f"{self.name}-{self.api}-{'streamed' if self.streamed else 'whole'}"


def _library(name, program, *apis):
    runner, needs = (PYTHON, PYTHON) if program.endswith(".py") else ("node", NODE_COMMANDS)
    for api in apis:
        for delivery in ("whole", "streamed"):
            yield Client(
                name, api, delivery == "streamed", needs, [runner, _PROGRAMS / program, api, delivery, _PROMPT]
            )


def _codex():
    argv = ["sh", _PROGRAMS / "codex.sh", NODE_COMMANDS / "codex", _PROMPT]
    return Client("codex", "responses", True, NODE_COMMANDS, argv, tool="exec_command", argument="cmd")


def _opencode():
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "{env:OPENAI_API_KEY}"},
        "models": {"scripted": {}},
    }
    config = {"provider": {"toolbooth": provider}, "model": "toolbooth/scripted", "autoupdate": False}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return Client("opencode", "chat", True, NODE_COMMANDS, [NODE_COMMANDS / "opencode", "run", _PROMPT], env)


CLIENTS = [
    *_library("openai", "openai_sdk.py", "chat", "responses"),
    *_library("agents", "agents_sdk.py", "chat", "responses"),
    *_library("pydantic", "pydantic_agent.py", *_ALL_APIS),
    *_library("langchain", "langchain_agent.py", *_ALL_APIS),
    *_library("anthropic", "anthropic_sdk.py", "messages"),
    *_library("tool_runner", "anthropic_runner.py", "messages"),
    *_library("ai_sdk", "ai_sdk.mjs", *_ALL_APIS),
    _codex(),
    _opencode(),
]
