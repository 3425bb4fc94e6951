"""The official SDKs talk through toolbooth to a real model on llama.cpp, in each API, whole and streamed."""

import json
from pathlib import Path

import pytest

from interop import installed, programs
from interop.llama import server, weather
from interop.logs import Log
from transforms.apis import APIS

# Kept on one worker, so that one server does for all.
pytestmark = [
    pytest.mark.xdist_group("llama"),
    pytest.mark.parametrize("api", ["chat", "responses", "messages"]),
    pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"]),
]

PROGRAM = Path(__file__).with_name("clients") / "sdk_steps.py"
WEATHER_CALL = ["get_weather", {"city": weather.CITY}]
WEATHER_LINE = f'→ get_weather: city="{weather.CITY}"'


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    installed.require(installed.PYTHON, installed.LLAMA_SERVER, installed.MODEL_FILE)
    with server.serving(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture
def talk(llama, launch, api, streamed, tmp_path):
    """talk(*flags, steps=, rules=, **upstream): the replies as the SDK assembled them, and the log."""

    def run(*flags, steps=1, rules="", **upstream):
        keys = "\n".join(f'{key} = "{value}"' for key, value in {"url": llama, **upstream}.items())
        toolbooth = launch(*flags, config=f"[[upstreams]]\n{keys}\n{rules}")
        request, history = weather.question(api)
        job = {"api": api, "streamed": streamed, "request": request, "history": history}
        job |= {"steps": steps, "result": weather.RESULT}
        printed = programs.run(
            [installed.PYTHON, PROGRAM], tmp_path, programs.base_urls(toolbooth.url), json.dumps(job)
        )
        toolbooth.stop()
        log = Log(toolbooth.log)
        assert set(log.fields("request", "api", "status", "outcome")) == {(api, 200, "ok")}
        return [json.loads(line) for line in printed.splitlines()], log

    return run


def test_a_watched_call_is_logged(llama, launch, api, streamed):
    # No SDK here: unrepaired, this server's Responses events break the stream helper.
    toolbooth = launch("--upstream", llama)
    request, history = weather.question(api)
    request |= {"input" if api == "responses" else "messages": history, "stream": streamed}
    reply = toolbooth.post(f"/v1{APIS[api].path}", request)
    [call] = toolbooth.events("tool_call", of=reply)
    assert (call["line"], call["source"], call["complete"]) == (WEATHER_LINE, "native", True)
    assert call["call_id"].encode() in reply.body


def test_with_repair_the_sdk_reads_a_call_and_an_answer(talk):
    [asked, answered], log = talk(steps=3, repair="native")
    assert asked["calls"] == [WEATHER_CALL]
    assert weather.RESULT in answered["text"]
    assert log.fields("tool_result", "call_id") == log.fields("tool_call", "call_id")


def test_the_call_that_comes_despite_none_is_blocked(talk, api):
    [reply], log = talk("--tool-choice", "none", repair="all")
    assert reply["calls"] == []
    assert reply["text"].lstrip().startswith("[toolbooth] blocked get_weather")
    assert weather.CITY not in reply["text"]
    # In Messages the server ignores `none`. Elsewhere it only stops parsing, so the call leaks as text.
    source = "native" if api == "messages" else "text"
    assert log.fields("tool_call", "line", "source", "action") == [(WEATHER_LINE, source, "blocked")]


def test_a_named_tool_is_ignored_and_the_wrong_call_blocked(talk):
    [reply], log = talk("--tool-choice", "get_time")
    assert reply["calls"] == []
    assert log.fields("policy_violation", "kind", "tool", "action") == [("tool_choice", "get_weather", "blocked")]


def test_a_named_tool_is_called_through_narrow(talk):
    [reply], log = talk("--tool-choice", "get_time", named_choice="narrow")
    assert reply["calls"] == [["get_time", {"city": weather.CITY}]]
    assert log.events("policy_violation") == []


def test_an_agent_under_required_still_ends(talk):
    [asked, answered], log = talk("--tool-choice", "required", steps=4, repair="native")
    assert asked["calls"] == [WEATHER_CALL]
    assert weather.RESULT in answered["text"]
    assert log.choices() == ["injected", "released"]


def test_the_server_accepts_a_retry(talk):
    rules = '[[rules]]\nname = "no-weather"\ndeny = ["get_weather"]\nretries = 1'
    [reply], log = talk(rules=rules)
    assert WEATHER_CALL not in reply["calls"]
    assert log.fields("policy_violation", "tool", "action")[0] == ("get_weather", "retried")
    assert log.fields("request", "attempts") == [(2,)]
