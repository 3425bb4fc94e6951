"""What the client and the model are told when a rule objects. A notice never quotes arguments."""

from transforms.policy.verdict import Violation
from transforms.printable import printable, shorten

MISSING_RESULT = "[toolbooth] The client sent no result for this call. Whether it ran is unknown."
_KEPT_BY_PROVIDER = (
    "The provider stores this conversation with the blocked call in it, and may refuse to go on from this reply."
)


def subject(violation: Violation) -> str:
    call = violation.call
    if call is None:
        return "part of the reply"
    return printable(shorten(call.name, 100)) or "a call"


def blocked_notice(violations: list[Violation], *, stored: bool) -> str:
    lines = dict.fromkeys(f'[toolbooth] blocked {subject(v)} under rule "{v.rule}": {v.reason}.' for v in violations)
    return "\n".join([*lines, _KEPT_BY_PROVIDER] if stored else lines)


def what_was_said(text: str, violations: list[Violation]) -> str:
    """The discarded reply, as the model is reminded of it."""
    calls = dict.fromkeys(v.call for v in violations if v.call and v.call.source != "text")
    tried = [
        f"(I tried the tool {call.name} with {shorten(call.arguments, 2000) or 'no arguments'}.)" for call in calls
    ]
    return "\n".join([text.strip(), *tried]).strip() or "(I made no tool call.)"


def correction(violations: list[Violation]) -> str:
    faults = dict.fromkeys(
        f'Rule "{v.rule}" {f"blocked {subject(v)}" if v.call else "was not met"}: {v.reason}.' for v in violations
    )
    return f"[toolbooth] Your last reply was discarded, and no call in it ran. {' '.join(faults)} Reply again."
