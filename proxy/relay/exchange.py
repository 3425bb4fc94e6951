"""One request, through its phases: admit, read, decide, forward, watch, record."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Set
from functools import partial
from pathlib import Path

from starlette.types import Receive, Scope, Send

from proxy.log import events
from proxy.relay import access, headers, upstream
from proxy.relay.client import KEEP_ALIVE, Client
from proxy.relay.decide import Decider, Decision
from proxy.relay.errors import ClientGoneError, RelayError
from proxy.relay.offload import LARGE, off_loop
from proxy.relay.record import Record
from proxy.relay.reply import Reply
from proxy.relay.routes import likely_apis, route_of
from proxy.relay.shared import Shared
from transforms.calls import Call
from transforms.plan import Plan
from transforms.reply.gate import Gate
from transforms.reply.tap import Tap
from transforms.reply.watch import Report, Watch

KEEP_ALIVE_SECONDS = 15
STALLED_UPLOAD_SECONDS = 120
_MAX_REFUSAL_BYTES = 1 << 16
_LENGTH = frozenset((b"content-length",))


class Exchange:
    def __init__(self, shared: Shared, scope: Scope, receive: Receive, send: Send) -> None:
        self._shared, self._scope = shared, scope
        # A reload does not change the rules in the middle of a request.
        self._settings = shared.settings
        self._method: str = scope["method"]
        self._route = route_of(scope["raw_path"])
        self._api = self._route.api if self._method == "POST" else None
        self._record = Record(self._method, self._route.path, self._settings.log)
        self.client = Client(scope, receive, send, self._record.request_id)
        self._apis = likely_apis(self._route, self.client.headers)
        self._key_headers: Set[bytes] = frozenset()
        # The client's body once it has been read, until no try can need it.
        self._raw: bytes | None = None
        self._plan: Plan | None = None
        self._reply: Reply | None = None
        self._watcher: Tap | Gate | None = None
        self._task = asyncio.current_task()
        self._helpers: list[asyncio.Task[None]] = []
        self._stopped: Exception | None = None

    async def run(self, open_count: int) -> None:
        try:
            if await self._admit(open_count):
                await self._read()
                await self._forward(await self._decide())
        except asyncio.CancelledError:
            if self._stopped is None or self._task is None:
                self._record.fail("truncated")
                raise
            self._task.uncancel()
            await self._fail(self._stopped)
        except Exception as error:
            await self._fail(error)
        finally:
            await self._finish()

    async def _admit(self, open_count: int) -> bool:
        settings, sent, name = self._settings, self.client.headers, None
        if b"traceparent" in sent:
            self._record.fields["traceparent"] = sent[b"traceparent"][:200].decode("latin-1")
        if settings.client_keys:
            name, self._key_headers = access.identify(settings, self.client.raw_headers)
        if b"origin" in sent and (cors := access.cors_headers(settings, sent)):
            self.client.added_headers += cors
            if self._method == "OPTIONS" and b"access-control-request-method" in sent:
                # A preflight can bring no key, so it is answered here.
                await self.client.answer(200, [], b"")
                return False
        if name is None:
            access.check_stranger(settings, sent)
        else:
            self._record.context["client"] = name
        if self._route.has_dot_segment:
            raise RelayError("invalid_request", "the path has a dot segment")
        if b"upgrade" in sent and (b"websocket" in sent[b"upgrade"].lower() or self.client.has_body):
            raise RelayError("upgrade_required", "only plain HTTP is relayed, so that every call can be seen")
        if open_count > settings.server.max_concurrent:
            raise RelayError("overloaded", "server.max_concurrent requests are open already")
        self._decider = Decider(settings, self._shared.memory, self._record, sent, name, self._scope["server"][1])
        return True

    async def _read(self) -> None:
        """Any other body streams through, unless its model has to choose the upstream."""
        by_model = self._settings.routes_by_model and b"json" in self.client.headers.get(b"content-type", b"")
        if self._api or by_model or not self.client.has_body:
            self._raw = await self.client.read_body(self._settings.server.max_request_bytes)

    async def _decide(self) -> Decision:
        raw = self._raw or b""
        if self._api:
            decide = partial(self._decider.inspected, self._api, raw)
        else:
            decide = partial(self._decider.uninspected, self._method, self._route, self._apis, raw)
        large = len(raw) > LARGE or b"content-encoding" in self.client.headers
        decision = await off_loop(decide) if large else decide()
        self._plan, self._large_request = decision.plan, large
        self._shared.journal.add(self._record.take())
        return decision

    async def _forward(self, decision: Decision) -> None:
        """Asks the upstream until there is a reply for the client."""
        plan = decision.plan
        retries = plan.policy.retries if plan and plan.judge.can_object else 0
        while True:
            reply = self._reply = await self._ask(decision)
            if plan and reply.status == 400 and plan.withdraw_choice(await reply.peek(_MAX_REFUSAL_BYTES)):
                reply.close()
                continue
            if not retries:
                self._forget_request()
            if await self._watch(decision, reply, retries):
                return
            retries -= 1

    async def _ask(self, decision: Decision) -> Reply:
        target, plan, fields = decision.target, decision.plan, self._record.fields
        edited = None if plan is None else await off_loop(plan.outgoing) if self._large_request else plan.outgoing()
        body: bytes | AsyncIterator[bytes] = edited or self._raw or b""
        dropped: Set[bytes] = headers.BODY_BOUND if edited else _LENGTH
        if self._raw is None:
            body, dropped = self.client.pieces(self.leave), frozenset()
        dropped = dropped | self._key_headers if self._key_headers else dropped
        sent = headers.for_upstream(self.client.raw_headers, target, dropped, inspected=plan is not None)
        url = upstream.url_for(target, self._route, self._scope["query_string"])
        fields["attempts"] += 1
        response = await self._shared.upstreams.send(target, self._method, url, sent, body)
        reply = Reply(response, target, self.client, self._record)
        fields["upstream_request_id"] = events.label(reply.header(self._apis[0].request_id_header))
        return reply

    def _forget_request(self) -> None:
        self._raw = b""
        if self._plan is not None:
            self._plan.body = None

    async def _watch(self, decision: Decision, reply: Reply, retries: int) -> bool:
        """False if the reply was discarded and the model is to be asked again."""
        plan, limit = decision.plan, self._settings.server.max_reply_bytes
        if plan is None or not 200 <= reply.status < 300:
            await reply.relay(None)
            return True
        seed, repair = self._record.request_id, decision.target.upstream.repair
        withhold = plan.policy.retries > 0 and plan.judge.can_object
        if repair == "off" and not (plan.policy.can_block or plan.judge.blocker or withhold):
            tap = self._watcher = Tap(Watch(plan, limit, seed), reply.encoding, limit)
            await reply.relay(tap)
            return True

        gate = self._watcher = Gate(plan, limit, seed, "native" if repair == "off" else repair, hold_all=withhold)
        withheld = await reply.relay_through(gate, withhold=withhold)
        if withheld is None or gate.report is None:
            return True
        objections = [violation for violation in gate.report.violations if violation.binding]
        if objections and retries and not gate.report.failed:
            self._discard(gate.report, "retried")
            plan.correct(gate.text, objections)
            return False
        if objections and not gate.report.calls and (missing := objections[0]).is_missing_call:
            self._discard(gate.report, "blocked")
            tries = self._record.fields["attempts"]
            raise RelayError(
                "tool_choice_violated", f'under rule "{missing.rule}" {missing.reason}; {tries} tries gave none'
            )
        await reply.deliver(gate, withheld)
        return True

    def _discard(self, report: Report, fate: str) -> None:
        self._watcher = None
        self._record.add_reply(report, checked=bool(self._plan and self._plan.judge.checks_choice), fate=fate)

    async def _fail(self, error: Exception) -> None:
        self._task = None
        if isinstance(error, ClientGoneError):
            self._record.fail("client_gone")
            return
        if not isinstance(error, RelayError):
            error = self._unexpected(error)
        if self.client.status is not None:
            # Returning without the last piece makes the server drop the connection, so the client sees the break.
            self._record.fail("truncated", error)
        else:
            self._record.fail("upstream_error" if error.code.startswith("upstream") else "refused", error)
            await self.client.refuse(error, self._apis[0])

    def _unexpected(self, error: Exception) -> RelayError:
        if isinstance(error, MemoryError):
            return RelayError("overloaded", "there is not enough memory for this request")
        # The place but not the message, which may quote a prompt.
        frames = traceback.extract_tb(error.__traceback__)
        where = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        line = f"! {type(error).__name__} at {where[-1]}"
        self._record.add({"level": "error", "event": "internal_error", "line": line, "where": where})
        return RelayError("internal_error", "an internal error occurred; the log says where")

    async def _finish(self) -> None:
        """The record phase, which always runs."""
        self._task = None
        while self._helpers:
            self._helpers.pop().cancel()
        if self._reply is not None:
            self._reply.close()
        record, plan, watcher = self._record, self._plan, self._watcher
        try:
            if plan is not None and watcher is not None:
                # Replies that are ready go out first. Their records then run back to back, which is cheaper too.
                await asyncio.sleep(0)
                size = watcher.size if isinstance(watcher, Tap) else self._reply.size if self._reply else 0
                log_reply = partial(self._log_reply, plan, watcher)
                self._decider.remember(plan, await off_loop(log_reply) if size > LARGE else log_reply())
        except Exception as error:
            self._unexpected(error)
        finally:
            record.close(self.client.status, plan.describe_choice() if plan else None)
            self._shared.journal.add(record.take())

    def _log_reply(self, plan: Plan, watcher: Tap | Gate) -> list[Call]:
        """Returns the calls that reached the client."""
        record, fields = self._record, self._record.fields
        undelivered = isinstance(watcher, Gate) and watcher.kept_back
        report = watcher.close(cut=fields["outcome"] != "ok")
        if watcher.unwatched:
            fields["unwatched"] = watcher.unwatched
        if report is None:
            return []
        record.add_reply(report, checked=plan.judge.checks_choice, fate="blocked" if undelivered else None)
        if report.failed and fields["outcome"] != "truncated":
            record.fail("upstream_error")
        elif report.ended and fields["outcome"] == "client_gone":
            # Many clients hang up at the last event rather than wait for the end of the body.
            record.fail("ok")
        return [] if undelivered else report.calls

    def leave(self) -> None:
        self.stop(ClientGoneError())

    def stop(self, cause: Exception) -> None:
        if self._task is not None and self._stopped is None:
            self._stopped = cause
            self._task.cancel()

    def listen(self) -> bool:
        """Starts to notice the client leaving. False while its body is still being read, which notices too."""
        if self._task is not None and not self.client.body_pending:
            self._helpers.append(self.client.listen(self.leave))
        return not self.client.body_pending

    def each_second(self) -> None:
        client, gate = self.client, self._watcher
        client.quiet_seconds += 1
        if client.quiet_seconds < KEEP_ALIVE_SECONDS or self._task is None:
            return
        if client.waiting_for_body and client.quiet_seconds > STALLED_UPLOAD_SECONDS:
            self.stop(RelayError("invalid_request", "the request's body stopped arriving"))
        elif isinstance(gate, Gate) and gate.wants_keep_alive and client.status is not None:
            self._helpers = [task for task in self._helpers if not task.done()]
            self._helpers.append(asyncio.create_task(client.send(KEEP_ALIVE)))
