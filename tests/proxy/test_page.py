"""The live page, in real Chromium, in front of a real toolbooth."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.model_server import Answer

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

# Generous, for a busy machine. Nothing here asserts how long anything takes.
expect.set_options(timeout=30_000)

NO_RM = """
[[rules]]
name = "no-rm"
deny = [{ tool = "bash", arg = "command", regex = 'rm -rf' }]
"""
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("glob", "bash")]
RECORD_CSP_VIOLATIONS = "addEventListener('securitypolicyviolation', (v) => reportError(Error(v.violatedDirective)))"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Any test fails on a script error, a CSP violation, or a request for anything but the page's own routes."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.add_init_script(RECORD_CSP_VIOLATIONS)
    page, errors, urls = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    home = page.url.partition("#")[0]
    context.close()
    assert errors == []
    assert [url for url in urls if not re.fullmatch(re.escape(home) + r"[\w.]*", url)] == []


class Agent:
    """One conversation through toolbooth, in which the test also says what the model answers."""

    def __init__(self, booth, model, name="work"):
        self.booth, self.model, self.name = booth, model, name
        self.messages = [{"role": "user", "content": "Go."}]

    def ask(self, *calls, text=None, status=200):
        """Each call is a name and its arguments. Ids restart at call_0 in every reply, as some servers' do."""
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
                for n, (name, arguments) in enumerate(calls)
            ]
        reply = {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}]}
        self.model.script(Answer([json.dumps(reply if status == 200 else {"error": {}}).encode()], status=status))
        body = {"model": f"{self.name}-model", "messages": self.messages, "tools": TOOLS}
        response = self.booth.post("/v1/chat/completions", body, {"session-id": self.name})
        assert response.status == status
        self.last_response = response
        if status == 200:
            self.messages.append(response.json["choices"][0]["message"])
        return self

    def ran(self, *results):
        for call, result in zip(self.messages[-1]["tool_calls"], results, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def visit(page, booth, status="Live"):
    page.goto(f"{booth.url}/_toolbooth/")
    expect(page.get_by_role("status")).to_have_text(status)


def rows(page, text=None):
    return page.get_by_role("listitem").filter(has_text=text)


def chip(page, name):
    return page.get_by_role("group", name="Show").get_by_role("button", name=name)


def conversation(page, name):
    return page.get_by_role("navigation").get_by_role("button", name=name)


@pytest.fixture(scope="module")
def troubled(toolbooth, model):
    """A toolbooth whose history has one of each kind of trouble, in 9 rows."""
    booth = toolbooth("--repair", config=NO_RM)
    Agent(booth, model, "cleaner").ask(("glob", {"pattern": "*.o"})).ran("a.o").ask(("bash", {"command": "rm -rf /"}))
    stuck = Agent(booth, model, "stuck")
    for _ in range(3):
        stuck.ask(("bash", {"command": "ls -l"})).ran("total 0")
    stuck.ask(status=503)
    Agent(booth, model, "local").ask(text='glob(pattern="*.md")').ran("a.md").ask(text="Done.")
    return booth


def test_the_empty_page_says_where_to_point_a_client_and_then_shows_its_calls_live(page, launch, model):
    booth = launch()
    visit(page, booth)
    expect(page.get_by_text(f"export OPENAI_BASE_URL={booth.url}/v1")).to_be_visible()

    agent = Agent(booth, model).ask(("glob", {"pattern": "*.c"}))
    expect(rows(page)).to_contain_text(['→ glob: pattern="*.c"'])
    expect(rows(page)).to_contain_text(["no result yet"])
    expect(page.get_by_text("Waiting for the first request")).to_be_hidden()

    agent.ran("main.c").ask(text="Found it.")
    expect(rows(page)).to_have_text([re.compile(r"glob.*← 6 B in \d"), re.compile("Answered with no tool call")])


def test_results_find_their_own_calls_when_ids_are_reused(page, launch, model):
    booth = launch()
    one, two = Agent(booth, model, "one"), Agent(booth, model, "two")
    one.ask(("glob", {"n": 1}), ("glob", {"n": 2}))
    two.ask(("glob", {"n": 3}))
    one.ran("1", "22").ask(("glob", {"n": 4}))
    two.ran("333").ask(("glob", {"n": 5}))
    one.ran("4444").ask(("bash", {}))
    # As when the provider keeps the history, the last result comes under another conversation id.
    two.ran("55555").ask(text="Done.")
    one.name = "other"
    one.ran("666666").ask(text="Done.")
    visit(page, booth)
    for n in range(1, 6):
        expect(rows(page, f"n={n}")).to_contain_text(f"← {n} B")
    expect(rows(page, "bash")).to_contain_text("← 6 B")


def test_each_kind_of_trouble_is_listed_and_leads_to_its_row(page, troubled):
    visit(page, troubled)
    findings = page.locator("#findings").get_by_role("button")
    expect(findings).to_contain_text(["bash blocked by no-rm", "failed: 503", "3 times", "Repaired: text"])

    chip(page, "Loops").click()
    findings.first.click()
    expect(page.locator(":focus")).to_contain_text(re.compile(r'rm -rf /".*✗ bash blocked by no-rm'))


def test_filters_narrow_the_timeline_and_survive_a_reload(page, troubled):
    visit(page, troubled)
    expect(rows(page)).to_have_count(9)
    for name, count in {"Problems": 3, "Blocked": 1, "Loops": 1, "Failed": 1, "Repaired": 1, "All": 9}.items():
        chip(page, name).click()
        expect(chip(page, name)).to_have_text(f"{name} {count}")
        expect(rows(page)).to_have_count(count)

    page.get_by_label("Model").select_option("stuck-model")
    expect(rows(page)).to_have_count(5)
    page.get_by_role("button", name="Clear filters").click()
    conversation(page, "cleaner").click()
    expect(rows(page)).to_have_count(2)
    page.locator("#by-tool").get_by_role("button", name="glob").click()
    page.reload()
    expect(rows(page)).to_have_text([re.compile(r"\*\.o")])


def test_search_needs_every_word_and_takes_it_literally(page, troubled):
    visit(page, troubled)
    for search, count in {"GLOB": 2, "glob *.md": 1, "no-rm": 1, '"ls -l"': 3, ".*(": 0}.items():
        page.get_by_role("searchbox").fill(search)
        expect(rows(page)).to_have_count(count)
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_the_keyboard_is_enough(page, troubled):
    visit(page, troubled)
    expect(rows(page)).to_have_count(9)
    focused = page.locator(":focus")
    for key, text in [("Home", "*.o"), ("n", "no-rm"), ("n", "3 times"), ("j", "503"), ("ArrowUp", "3 times")]:
        page.keyboard.press(key)
        expect(focused).to_contain_text(text)
    page.keyboard.press("p")
    page.keyboard.press("Enter")
    expect(rows(page, "rm -rf").locator(".fields")).to_have_text("commandrm -rf /")

    page.keyboard.type("/glob")
    expect(rows(page)).to_have_count(2)
    page.keyboard.press("Escape")
    conversation(page, "All conversations").press("ArrowDown")
    expect(page.locator("#title")).to_have_text("local")


def test_the_theme_follows_the_system_until_one_is_picked(page, troubled):
    page.emulate_media(color_scheme="dark")
    visit(page, troubled)
    white = "rgb(255, 255, 255)"
    expect(page.locator("body")).not_to_have_css("background-color", white)
    page.get_by_role("button", name="light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", white)


def test_a_narrow_window_does_not_scroll_sideways(page, troubled):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, troubled)
    expect(rows(page).last).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_what_a_model_wrote_is_shown_as_text_and_exactly(page, launch, model):
    markup = '<img src="planted.png"><script>planted()</script>'
    booth = launch(config='[log]\nresults = "preview"')
    exact = '{"id": 12345678901234567890, "id": [1.0, {}], "path": "a\\u202eb"}'
    agent = Agent(booth, model, markup).ask((markup, {markup: markup}), ("exact", exact), ("torn", '{"a": <b>'))
    agent.ran(markup, "", "").ask(text="Done.")
    visit(page, booth)
    expect(rows(page)).to_have_count(4)
    for n in range(3):
        rows(page).nth(n).locator(".head").click()
    expect(rows(page).nth(0).locator(".call b, .fields dt, .fields dd, pre")).to_have_text([markup] * 4)
    expect(rows(page).nth(1).locator(".fields dd")).to_have_text(["12345678901234567890", "[ 1.0, {} ]", r"a\u202eb"])
    expect(rows(page).nth(2)).to_contain_text("malformed arguments")
    expect(rows(page).nth(2).locator("pre")).to_have_text('{"a": <b>')

    rows(page).first.get_by_text("Log events").click()
    expect(rows(page).first).to_contain_text('"event": "tool_call"')
    conversation(page, markup).click()
    expect(page.locator("#title")).to_have_text(markup)
    expect(page.locator("#traffic").locator("img, script")).to_have_count(0)


def test_the_admin_key_is_asked_for_and_kept_in_the_tab_only(page, launch, model):
    key = "open-sesame-0123456789"
    booth = launch(config='[server]\nadmin_key_env = "ADMIN_KEY"', env={"ADMIN_KEY": key})
    Agent(booth, model).ask(("glob", {}))
    visit(page, booth, "Locked")
    page.get_by_label("Admin key").fill("wrong ключ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    expect(rows(page)).to_have_count(0)

    page.get_by_label("Admin key").fill(key)
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_count(1)
    page.reload()
    expect(rows(page)).to_have_count(1)
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [[key], 0, ""]
    assert key not in page.url


def cut_off(page):
    page.context.set_offline(True)
    # Going offline refuses new requests, but leaves an open one running.
    page.evaluate("window.stop()")
    expect(page.get_by_role("status")).to_have_text("Reconnecting")


def test_reconnecting_neither_skips_nor_repeats_an_event(page, launch, model):
    booth = launch()
    Agent(booth, model).ask(("before", {}))
    visit(page, booth)
    expect(rows(page)).to_have_count(1)

    cut_off(page)
    Agent(booth, model).ask(("meanwhile", {}))
    page.context.set_offline(False)
    expect(page.locator(".call b")).to_have_text(["before", "meanwhile"])

    booth.stop()
    Agent(launch(port=booth.port), model).ask(("restarted", {}))
    expect(page.locator(".call b")).to_have_text(["before", "meanwhile", "restarted"])


def test_ten_thousand_events_leave_the_document_small_and_the_viewer_in_place(page, launch, model):
    booth = launch()

    def call(start, stop):
        for first in range(start, stop, 50):
            Agent(booth, model, f"agent-{first}").ask(*[(f"tool_{n}", {"n": n}) for n in range(first, first + 50)])

    def row(n):
        return rows(page, f"tool_{n}:")

    call(0, 9500)
    visit(page, booth)
    expect(row(9499)).to_be_in_viewport()
    page.locator("#timeline").evaluate("(node) => node.scrollTop = node.scrollHeight / 2")
    expect(row(4755)).to_be_in_viewport()
    place = row(4755).bounding_box()

    call(9500, 10_500)
    expect(page.locator("#count")).to_have_text("10,000 rows · 500 older ones dropped")
    assert row(4755).bounding_box() == place
    assert rows(page).count() < 100
    assert page.locator("*").count() < 3000

    page.get_by_role("button", name="Latest").click()
    expect(row(10_499)).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(row(500)).to_be_in_viewport()


def test_events_that_the_server_no_longer_holds_are_owned_up_to(page, launch, model):
    booth = launch()
    Agent(booth, model).ask(("before", {}))
    visit(page, booth)
    expect(rows(page)).to_have_count(1)
    cut_off(page)
    flood = Agent(booth, model).ask(*[("glob", {})] * 10_100)
    # Waits until it is all logged, and so has overflowed the feed.
    booth.events(of=flood.last_response)
    page.context.set_offline(False)
    expect(page.locator("#count")).to_contain_text(re.compile(r"missed [\d,]+ events"))
