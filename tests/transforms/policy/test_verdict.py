import pytest

from tests.transforms.wire.apis import CHAT
from tests.transforms.wire.driver import DENY_BASH, plan_for
from transforms.calls import Call


def verdict(calls, *rules, promoted=False, **request):
    judge = plan_for(CHAT, *rules, request=CHAT.request(**request)).judge
    return [(found.kind, found.rule, found.blocks) for found in judge.judge(calls, [0], promoted=promoted)]


def bash(source="native"):
    return Call("id", "bash", "{}", source)


def test_each_rule_objects_once():
    rules = [{"allow": ["glob"], "deny": ["bash"]}, DENY_BASH | {"shadow": True}, {"check_schema": True}]
    assert verdict([bash()], *rules) == [("allow", "rule0", True), ("deny", "rule1", False), ("schema", "rule2", True)]


def test_a_shadow_rule_never_hides_a_real_one_even_of_the_same_name():
    call = bash()
    verdict([call], {"name": "x", "tool_choice": "none", "shadow": True}, DENY_BASH | {"name": "x"})
    assert call.blocked


def test_the_clients_own_choice_is_only_logged():
    assert verdict([bash()], tool_choice="none") == [("tool_choice", None, False)]


def test_none_holds_even_with_no_tools():
    assert verdict([bash()], {"tool_choice": "none"}, tools=()) == [("tool_choice", "rule0", True)]


def test_a_missing_call_is_a_violation_and_a_blocked_one_is_not_also_missing():
    assert verdict([], {"tool_choice": "required"}) == [("tool_choice", "rule0", False)]
    assert verdict([bash()], {"tool_choice": {"name": "glob"}}) == [("tool_choice", "rule0", True)]


@pytest.mark.parametrize("promoted", [True, False])
def test_a_text_call_counts_only_if_it_is_promoted(promoted):
    assert verdict([bash("text")], DENY_BASH, promoted=promoted) == [("deny", "rule0", promoted)]
    assert bool(verdict([bash("text")], {"tool_choice": "required"}, promoted=promoted)) is not promoted


def test_a_call_that_the_provider_ran_is_reported_but_cannot_be_blocked():
    assert verdict([bash("hosted")], DENY_BASH) == [("deny", "rule0", False)]


def test_a_call_with_no_name_is_blocked():
    assert verdict([Call("id", "", "{}")], DENY_BASH) == [("deny", "rule0", True)]
