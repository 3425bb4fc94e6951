"""A model server on loopback that sends what a test scripts, down to where the connection breaks."""

import contextlib
import json
import select
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# As a step of an answer: close the connection without ending the body.
HANG_UP = object()
_PATIENCE_SECONDS = 30


@dataclass
class Answer:
    """Each step is bytes to write, a threading.Event to wait for, or HANG_UP."""

    steps: list
    content_type: str = "application/json"
    status: int = 200
    headers: tuple = ()
    # An Event to wait for before the status line.
    before_headers: threading.Event | None = None
    # Set if toolbooth closes the connection during a wait.
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def body(self):
        return b"".join(step for step in self.steps if isinstance(step, bytes))

    def pause_after(self, marker):
        """Stops after the step that holds `marker`, until the returned Event is set."""
        resume = threading.Event()
        at = next(n for n, step in enumerate(self.steps) if isinstance(step, bytes) and marker in step)
        self.steps.insert(at + 1, resume)
        return resume


@dataclass
class Asked:
    method: str
    path: str
    headers: Message
    body: bytes
    # Tells one connection from another.
    port: int

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError, ValueError):
            super().handle()

    def answer(self):
        asked = Asked(self.command, self.path, self.headers, b"".join(self.body_pieces()), self.client_address[1])
        answer = self.server.next_answer(asked)
        if answer.before_headers and not self.wait(answer, answer.before_headers):
            return
        self.send_response_only(answer.status)
        for name, value in (("content-type", answer.content_type), ("transfer-encoding", "chunked"), *answer.headers):
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for step in answer.steps:
            if step is HANG_UP or (isinstance(step, threading.Event) and not self.wait(answer, step)):
                self.close_connection = True
                return
            if isinstance(step, bytes) and step:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = answer

    def body_pieces(self):
        if self.headers.get("transfer-encoding") != "chunked":
            yield self.rfile.read(int(self.headers.get("content-length", 0)))
            return
        size = None
        while size != 0:
            size = int(self.rfile.readline(), 16)
            yield self.rfile.read(size)
            self.rfile.readline()

    def wait(self, answer, event):
        for _ in range(_PATIENCE_SECONDS * 50):
            if event.wait(0.02):
                return True
            # Nothing more is due from toolbooth, so a readable socket is a closed one.
            poller = select.poll()
            poller.register(self.connection, select.POLLIN)
            if poller.poll(0):
                answer.cancelled.set()
                break
        self.close_connection = True
        return False


class ModelServer(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.script(Answer([b"{}"]))
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *answers):
        """The next answers, of which the last repeats. One may be a function of the request. Empties `asked`."""
        self._answers, self.asked = list(answers), []

    def next_answer(self, asked):
        self.asked.append(asked)
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        return answer(asked) if callable(answer) else answer

    def close(self):
        self.shutdown()
        self.socket.close()
