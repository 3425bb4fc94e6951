"""Prometheus metrics, counted from log events.

prometheus_client's own counters take a lock and check their labels on every increment, so they
are left out of counting. The library only writes the text, and is imported by the first scrape.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from proxy.log.series import Counter, Histogram, Vocabulary

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

MAX_TOOLS = 500
MAX_MODELS = 100
MAX_FAILING_MODELS = 20

_NOTICES = ("config_reloaded", "config_rejected", "worker_exited", "internal_error")
# An upstream reports the usage, and a sum that no float can hold would break every later scrape.
_MAX_TOKENS = 2**53

Event = Mapping[str, Any]


class Metrics:
    CONTENT_TYPE = CONTENT_TYPE

    def __init__(self) -> None:
        self._tools = Vocabulary(MAX_TOOLS)
        self._models = Vocabulary(MAX_MODELS)
        # Apart, so that mistyped or refused names cannot use up the room of models that work.
        self._failing_models = Vocabulary(MAX_FAILING_MODELS)

        self._requests = Counter(
            "requests_total", "Requests that have ended.", "api", "model", "upstream", "client", "status", "outcome"
        )
        self._tokens = Counter("tokens_total", "Tokens, as upstreams report them.", "model", "client", "type")
        self._repairs = Counter("repairs_total", "Replies repaired, by repair.", "model", "repair")
        self._choices = Counter(
            "tool_choice_checks_total", "Replies checked against a constraining tool_choice.", "model", "obeyed"
        )
        self._calls = Counter("tool_calls_total", "Tool calls that models made.", "tool", "model", "source", "action")
        self._results = Counter("tool_results_total", "Tool results that clients sent.", "tool")
        self._result_bytes = Counter("tool_result_bytes_total", "Size of tool results.", "tool")
        self._violations = Counter(
            "policy_violations_total", "Breaches of a rule or tool_choice.", "rule", "tool", "kind", "action", "shadow"
        )
        self._loops = Counter("loops_total", "Loops detected.", "tool", "kind", "action")
        self._faults = Counter("history_faults_total", "Missing and orphaned tool results.", "kind", "action")
        self._notices = Counter("server_events_total", "Config reloads, worker exits and internal errors.", "event")
        self._dropped = Counter("log_dropped_events_total", "Events that the log lost.")
        self._duration = Histogram(
            "request_duration_seconds", "From a request's start to the end of its reply.", "model", "upstream"
        )
        self._first_byte = Histogram(
            "first_byte_seconds", "From a request's start to the first byte of its reply.", "model", "upstream"
        )
        self._tool_duration = Histogram("tool_duration_seconds", "From a tool call to its result.", "tool")

        self._handlers: dict[object, Callable[[Event], None]] = {
            "request": self._request,
            "tool_call": self._tool_call,
            "tool_result": self._tool_result,
            "policy_violation": self._violation,
            "loop_detected": self._loop,
            "history_fault": self._fault,
            "log_dropped": lambda event: self._dropped.add((), event.get("count") or 0),
        }
        for notice in _NOTICES:
            self._handlers[notice] = lambda event: self._notices.add((event["event"],))
            # From zero, or `increase()` would miss the first one, which is the one to alert on.
            self._notices.add((notice,), 0)

    def count(self, event: Event) -> None:
        if handler := self._handlers.get(event.get("event")):
            handler(event)

    def render(self, open_streams: int) -> bytes:
        from prometheus_client import generate_latest

        metrics = [metric for metric in vars(self).values() if isinstance(metric, Counter | Histogram)]
        return generate_latest(_Collector(metrics, open_streams))  # type: ignore[arg-type, unused-ignore]

    def _request(self, event: Event) -> None:
        get = event.get
        status, name = get("status"), get("model")
        model = self._models.get(name)
        if model is None:
            model = (self._models if status and status < 400 else self._failing_models)[name]
        upstream, client, outcome = get("upstream") or "", get("client") or "", get("outcome") or ""
        self._requests.add((get("api") or "", model, upstream, client, f"{status}" if status else "", outcome))
        # A refusal takes no time, and would flatter the upstream that it never reached.
        if outcome != "refused":
            route = (model, upstream)
            if (duration := get("duration_ms")) is not None:
                self._duration.add(route, duration)
            if (first_byte := get("first_byte_ms")) is not None:
                self._first_byte.add(route, first_byte)
        if usage := get("usage"):
            if type(tokens := usage.get("input_tokens")) is int and 0 <= tokens < _MAX_TOKENS:
                self._tokens.add((model, client, "input"), tokens)
            if type(tokens := usage.get("output_tokens")) is int and 0 <= tokens < _MAX_TOKENS:
                self._tokens.add((model, client, "output"), tokens)
        for repair in get("repairs") or ():
            self._repairs.add((model, repair))
        if (choice := get("tool_choice")) and (obeyed := choice.get("obeyed")) is not None:
            self._choices.add((model, "true" if obeyed else "false"))

    def _tool_call(self, event: Event) -> None:
        get = event.get
        self._calls.add(
            (self._tools[get("tool")], self._models[get("model")], get("source") or "", get("action") or "")
        )

    def _tool_result(self, event: Event) -> None:
        key = (self._tools[event.get("tool")],)
        self._results.add(key)
        self._result_bytes.add(key, event.get("bytes") or 0)
        if (duration := event.get("duration_ms")) is not None:
            self._tool_duration.add(key, duration)

    def _violation(self, event: Event) -> None:
        get = event.get
        shadow = "true" if get("shadow") else "false"
        self._violations.add(
            (get("rule") or "", self._tools[get("tool")], get("kind") or "", get("action") or "", shadow)
        )

    def _loop(self, event: Event) -> None:
        self._loops.add((self._tools[event.get("tool")], event.get("kind") or "", event.get("action") or ""))

    def _fault(self, event: Event) -> None:
        self._faults.add((event.get("kind") or "", event.get("action") or ""))


class _Collector:
    def __init__(self, metrics: list[Counter | Histogram], open_streams: int) -> None:
        self._metrics = metrics
        self._open_streams = open_streams

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

        yield GaugeMetricFamily("toolbooth_open_streams", "Requests being relayed now.", self._open_streams)
        for metric in self._metrics:
            if isinstance(metric, Counter):
                counters = CounterMetricFamily(metric.name, metric.meaning, labels=metric.labels)
                for key, value in list(metric.values.items()):
                    counters.add_metric(key, value)
                yield counters
            else:
                histograms = HistogramMetricFamily(metric.name, metric.meaning, labels=metric.labels)
                for key, buckets, total in metric.series():
                    histograms.add_metric(key, buckets, total)
                yield histograms
