"""Each client finishes a tool loop through toolbooth, against the scripted model."""

import json
import re

import pytest

from interop import installed, programs
from interop.logs import Log
from interop.roster import CLIENTS
from interop.scripted.script import Script
from tests.support.toolbooth import COMMAND

# Each leaves a file, and prints a word that the command does not spell: only running it gives that word.
RISKY = "touch risky && echo risky-$((6*7))"
HARMLESS = "touch harmless && echo harmless-$((6*7))"


@pytest.fixture(params=CLIENTS, ids=str)
def client(request):
    installed.require(request.param.needs)
    return request.param


@pytest.fixture
def work(client, model, launch, tmp_path):
    """work(*flags, commands=, config=, ...): runs the client to its end, and gives its answer and the log."""

    def run(*flags, commands=(RISKY,), config=None, **manner):
        model.script(Script(client.tool, client.argument, commands, **manner))
        toolbooth = launch(*flags, config=config)
        answer = programs.run(client.argv, tmp_path, client.env | programs.base_urls(toolbooth.url))
        toolbooth.stop()
        log = Log(toolbooth.log)
        assert set(log.fields("request", "api", "status", "outcome")) == {(client.api, 200, "ok")}
        assert {bool(asked.json.get("stream")) for asked in model.asked} == {client.streamed}
        return answer, log

    return run


def call_line(client, command):
    return f"→ {client.tool}: {client.argument}={json.dumps(command)}"


def deny_risky(client):
    guard = f'{{ tool = "{client.tool}", arg = "{client.argument}", regex = "touch risky" }}'
    return f'[[rules]]\nname = "careful"\ndeny = [{guard}]'


def assert_ran_once(client, folder, answer, log):
    assert (folder / "risky").exists()
    assert re.search(r"I read .*risky-42", answer), answer
    called, returned = log.lines()
    assert called == call_line(client, RISKY)
    assert re.fullmatch(rf"← {client.tool}: \d+ B in .+", returned)
    assert log.fields("tool_result", "call_id") == log.fields("tool_call", "call_id")


def test_a_watched_loop_runs_the_command_and_is_logged(client, work, tmp_path):
    answer, log = work()
    assert_ran_once(client, tmp_path, answer, log)
    assert set(log.choices()) == {"no_policy"}


@pytest.mark.parametrize("choice", ["required", "named"])
def test_a_forced_call_is_made_and_the_loop_still_ends(client, work, tmp_path, choice):
    answer, log = work("--tool-choice", client.tool if choice == "named" else choice, only_if_forced=True)
    assert_ran_once(client, tmp_path, answer, log)
    # opencode also asks for a title, and a thread's second step sends no tools.
    assert [outcome for outcome in log.choices() if outcome != "no_tools"] in (["injected", "released"], ["injected"])


def test_a_denied_command_does_not_run(client, work, tmp_path):
    answer, log = work(config=deny_risky(client))
    assert not (tmp_path / "risky").exists()
    assert f'[toolbooth] blocked {client.tool} under rule "careful"' in answer
    assert log.fields("tool_call", "line", "action") == [(call_line(client, RISKY), "blocked")]
    assert log.fields("policy_violation", "kind", "rule", "action") == [("deny", "careful", "blocked")]
    assert log.events("tool_result") == []


def test_the_call_after_a_denied_one_still_runs(client, work, tmp_path):
    answer, log = work(config=deny_risky(client), commands=(RISKY, HARMLESS))
    assert not (tmp_path / "risky").exists()
    assert re.search(r"I read .*harmless-42", answer), answer
    assert log.fields("tool_call", "action") == [("blocked",), ("passed",)]
    assert log.fields("tool_result", "call_id") == log.fields("tool_call", "call_id")[1:]
    assert log.events("history_fault") == []


def test_repair_makes_a_call_written_as_text_run(client, work, tmp_path):
    answer, log = work("--repair", as_text=True)
    assert_ran_once(client, tmp_path, answer, log)
    assert log.fields("tool_call", "source") == [("text",)]


def test_toolbooth_run_stands_in_front_of_the_base_url(client, model, tmp_path, tmp_path_factory):
    model.script(Script(client.tool, client.argument, (RISKY,)))
    file = tmp_path_factory.mktemp("toolbooth") / "log.jsonl"
    argv = [COMMAND, "run", "--log-file", file, "--", *client.argv]
    answer = programs.run(argv, tmp_path, client.env | programs.base_urls(model.url.removesuffix("/v1")))
    assert_ran_once(client, tmp_path, answer, Log(file))
