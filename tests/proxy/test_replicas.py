"""Two replicas behind real nginx, configured by the example that is shipped."""

import contextlib
import http.client
import itertools
import json
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.model_server import HANG_UP, Answer
from tests.support.toolbooth import wait_until

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
EXAMPLE = Path(__file__).parents[2] / "config/deploy/nginx.conf"
CLIENTS = 4

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def events(call_id):
    call = {"index": 0, "id": call_id, "type": "function", "function": {"name": "glob", "arguments": "{}"}}
    choices = [{"delta": {"content": "Looking."}}, {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]
    data = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices]
    return [f"data: {one}\n\n".encode() for one in (*data, "[DONE]")]


@contextlib.contextmanager
def ask(port, call_id, method="POST", path="/v1/chat/completions", headers=None):
    body = json.dumps({"model": call_id, "stream": True, "messages": []}) if method == "POST" else None
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request(method, path, body, headers or {})
        yield connection.getresponse()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def balancer(folder, replicas):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    example = EXAMPLE.read_text()
    for shipped, actual in zip((8080, 8787, 8788), (port, *(one.port for one in replicas)), strict=True):
        assert f"127.0.0.1:{shipped}" in example
        example = example.replace(f"127.0.0.1:{shipped}", f"127.0.0.1:{actual}")
    temporary = "".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary}\n{example} }}"
    )
    nginx = subprocess.Popen([NGINX, "-e", "stderr", "-p", folder, "-c", "nginx.conf", "-g", "error_log stderr;"])
    try:
        wait_until(lambda: nginx.poll() is not None or is_listening(port))
        assert nginx.poll() is None
        yield port
    finally:
        nginx.kill()
        nginx.wait()


def test_restarting_a_replica_under_load_fails_no_request(launch, model, tmp_path):
    release, stop, numbers, served = threading.Event(), threading.Event(), itertools.count(), []

    def answer(asked):
        first, *rest = events(asked.json["model"])
        return Answer([first, *[release] * asked.json["model"].startswith("held"), *rest], "text/event-stream")

    def client():
        while not stop.is_set():
            with ask(port, call_id := f"call_{next(numbers)}") as reply:
                assert (reply.status, reply.read()) == (200, b"".join(events(call_id)))
            served.append(call_id)

    def under_load(condition):
        wait_until(lambda: any(one.done() and one.result() for one in clients) or condition())

    model.script(answer)
    old, other = launch(), launch()
    with balancer(tmp_path, [old, other]) as port, ThreadPoolExecutor(CLIENTS) as pool, contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        # With least_conn, each replica gets one of these. Their first event also shows that nginx does not buffer.
        held = {name: stack.enter_context(ask(port, name)) for name in ("held_1", "held_2")}
        for name, reply in held.items():
            assert reply.read(len(events(name)[0])) == events(name)[0]
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        under_load(lambda: old.events("tool_call") and other.events("tool_call"))

        old.process.terminate()
        under_load(lambda: old.get("/_toolbooth/health").status == 503)
        release.set()
        for name, reply in held.items():
            assert reply.read() == b"".join(events(name)[1:])
        assert old.process.wait(20) == 0

        new = launch(port=old.port)
        under_load(lambda: new.events("tool_call"))
        stop.set()
        for one in clients:
            one.result()

    assert (other.stop(), new.stop()) == (0, 0)
    logged = [[event["call_id"] for event in one.events("tool_call")] for one in (old, other, new)]
    assert len(held.keys() & logged[0]) == 1
    assert sorted(itertools.chain(*logged)) == sorted([*served, *held])
    assert sorted(asked.json["model"] for asked in model.asked) == sorted([*served, *held])


def test_the_example_keeps_cuts_and_refusals(toolbooth, model, tmp_path):
    model.script(Answer([events("call_1")[0], HANG_UP], "text/event-stream"))
    with balancer(tmp_path, [toolbooth(), toolbooth()]) as port:
        with ask(port, "call_1") as reply, pytest.raises(http.client.IncompleteRead):
            reply.read()
        with ask(port, None, "GET", "/v1/responses", {"connection": "upgrade", "upgrade": "websocket"}) as reply:
            assert reply.status == 426
        with ask(port, None, "GET", "/_toolbooth/metrics", {"host": "localhost"}) as reply:
            assert reply.status == 403
