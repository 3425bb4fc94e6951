import pytest

from proxy.relay.routes import likely_apis, route_of


@pytest.mark.parametrize(
    ("path", "api"),
    [
        (b"/v1/chat/completions", "chat"),
        (b"//V1/Chat//%63ompletions/", "chat"),
        (b"/v1/chat%2Fcompletions", "chat"),
        (b"/v1/responses;x=1", "responses"),
        (b"/anthropic/v1/messages", "messages"),
        (b"/v1/threads/t1/messages", None),
        (b"/v1/messages/count_tokens", None),
        (b"/v1/completions", None),
    ],
)
def test_a_path_is_inspected_however_it_is_spelt(path, api):
    found = route_of(path).api
    assert (found and found.name) == api


@pytest.mark.parametrize("path", [b"/v1/../x", b"/v1/%2E/x", b"/v1/a%2F..%2Fb", b"/v1/..;/x", b"/v1/..%5Cx", b"/.."])
def test_dot_segments_are_seen_however_they_are_spelt(path):
    assert route_of(path).has_dot_segment


@pytest.mark.parametrize(
    ("path", "base", "joined"),
    [(b"/v1/a%2Fb", "/api", "/api/a%2Fb"), (b"/v1beta/x", "/api", "/api/v1beta/x"), (b"/v1/x", "", "/v1/x")],
)
def test_only_the_version_gives_way_to_the_upstreams_path(path, base, joined):
    assert route_of(path).on(base) == joined


@pytest.mark.parametrize(
    ("path", "headers", "apis"),
    [
        (b"/v1/threads/t1/messages/m1", {}, ["chat", "responses"]),
        (b"/v1/anything/a1/messages", {}, ["chat", "responses"]),
        (b"/v1/responses/r1", {}, ["responses"]),
        (b"/anthropic/v1/messages/count_tokens", {}, ["messages"]),
        (b"/v1/models", {b"anthropic-version": b"1"}, ["messages"]),
    ],
)
def test_an_uninspected_request_stays_with_its_vendor(path, headers, apis):
    assert [api.name for api in likely_apis(route_of(path), headers)] == apis
