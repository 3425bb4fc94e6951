"""Replies and the calls in them. The tests read each whole, a character at a time and in random pieces."""

from typing import Any

TOOLS: dict[str, dict[str, Any] | None] = {
    "glob": {"type": "object", "properties": {"pattern": {"type": "string"}}},
    "head": {"type": "object", "properties": {"path": {"type": "string"}, "lines": {"type": "integer"}}},
    "now": {"type": "object", "properties": {}},
    "web-kit.fetch": None,
}

GLOB = ("glob", {"pattern": "*.c"})
HEAD = ("head", {"path": "7", "lines": 3})
NOW: tuple[str, dict[str, Any]] = ("now", {})
FETCH = ("web-kit.fetch", {"n": 1})

JSON = '{"name": "glob", "arguments": {"pattern": "*.c"}}'
HEAD_JSON = '{"name": "head", "arguments": {"path": "7", "lines": 3}}'
ARGS = '{"pattern": "*.c"}'
PLAIN = 'glob(pattern="*.c")'
HERMES = f"<tool_call>\n{JSON}\n</tool_call>"
QWEN = "<function=head>\n<parameter=path>\n7\n</parameter>\n<parameter=lines>\n3\n</parameter>\n</function>"
GLM = (
    "<tool_call>head\n<arg_key>path</arg_key>\n<arg_value>7</arg_value><arg_key>lines</arg_key><arg_value>3</arg_value>"
)
DSML = (
    '<｜DSML｜invoke name="head">\n<｜DSML｜parameter name="path" string="true">7</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="lines" string="false">3</｜DSML｜parameter>\n</｜DSML｜invoke>'
)
KIMI = f"<|tool_call_begin|>functions.glob:0<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>"
HARMONY = f"<|channel|>commentary to=functions.glob <|constrain|>json<|message|>{ARGS}<|call|>"

Calls = list[tuple[str, dict[str, Any]]]

# Each of these is markup from its first character to its last.
MARKUP: list[tuple[str, Calls]] = [
    (PLAIN, [GLOB]),
    ("now()", [NOW]),
    ("web-kit.fetch(n=1)", [FETCH]),
    ("head(\n    path='7',\n    lines = 3,\n)", [HEAD]),
    (f"{PLAIN}\nnow()\n{PLAIN}", [GLOB, NOW]),
    (f"{PLAIN}; now()", [GLOB, NOW]),
    (f"[{PLAIN},\n now()]", [GLOB, NOW]),
    (f"<|python_start|>[{PLAIN}]<|python_end|><|eot|>", [GLOB]),
    (f"<|tool_call_start|>[{PLAIN}]<|tool_call_end|>", [GLOB]),
    (f"```tool_code\n{PLAIN}\n```", [GLOB]),
    (HERMES, [GLOB]),
    (f"{HERMES}\n{HERMES}<|im_end|>", [GLOB]),
    (f"<tool_call>{JSON}", [GLOB]),
    (f"{JSON}\n</tool_call>", [GLOB]),
    (f"<tool_call>{JSON}}}</tool_call>", [GLOB]),
    (f"<tool_call>\n{JSON}\n<tool_call>\n{HEAD_JSON}", [GLOB, HEAD]),
    (f"<tool_call>\n{JSON}\n{HEAD_JSON}\n</tool_call>", [GLOB, HEAD]),
    (f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>", [GLOB]),
    (f"<tool_call>{PLAIN}</tool_call>", [GLOB]),
    ("<tool_call>{'arguments': {'pattern': '*.c'}, 'name': 'glob'}</tool_call>", [GLOB]),
    ('<tool_call>{"name": "glob", "arguments": "{\\"pattern\\": \\"*.c\\"}"}</tool_call>', [GLOB]),
    ('<tool_call>{"name": "now"}</tool_call>', [NOW]),
    (f"<tool_call>\n{QWEN}\n</tool_call>", [HEAD]),
    (f"{QWEN}\n</tool_call>", [HEAD]),
    (QWEN, [HEAD]),
    (QWEN.replace("</parameter>\n", ""), [HEAD]),
    ("<function=now>\n</function>", [NOW]),
    (f"<function=glob>{ARGS}</function>", [GLOB]),
    ('<function=web-kit.fetch>{"n": 1}', [FETCH]),
    (f"<function=glob{ARGS}></function>", [GLOB]),
    (f"<function=glob({ARGS})></function>", [GLOB]),
    ('<|python_tag|>glob.call(pattern="*.c")<|eom_id|>', [GLOB]),
    (f"<|python_tag|>{JSON}; {HEAD_JSON}<|eom_id|>", [GLOB, HEAD]),
    (f'{{"type": "function", "name": "glob", "parameters": {ARGS}}}', [GLOB]),
    (f"{JSON}; {HEAD_JSON}", [GLOB, HEAD]),
    (f"[{JSON}, {HEAD_JSON}]", [GLOB, HEAD]),
    (f'{{"tool_calls": [{{"id": "a", "type": "function", "function": {JSON}}}]}}', [GLOB]),
    (f"```json\n{JSON}\n```", [GLOB]),
    (f"```\n[{JSON}]\n```\n```json\n{HEAD_JSON}", [GLOB, HEAD]),
    (f"[TOOL_CALLS] [{JSON}, {HEAD_JSON}]</s>", [GLOB, HEAD]),
    (f"[TOOL_CALLS]glob[ARGS]{ARGS}[TOOL_CALLS]now[ARGS]{{}}", [GLOB, NOW]),
    (f"[TOOL_CALLS]glob[CALL_ID]a1b2c3d4e[ARGS]{ARGS}", [GLOB]),
    (f"[TOOL_CALLS]glob{ARGS}", [GLOB]),
    (f"glob[ARGS]{ARGS}", [GLOB]),
    (f"{GLM}\n</tool_call><tool_call>now</tool_call>", [HEAD, NOW]),
    (GLM, [HEAD]),
    (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>glob\n```json\n{ARGS}\n```"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜><｜end▁of▁sentence｜>",
        [GLOB],
    ),
    (f"<｜tool▁call▁begin｜>glob<｜tool▁sep｜>{ARGS}<｜tool▁call▁end｜>", [GLOB]),
    (f"<｜DSML｜function_calls>\n{DSML}\n</｜DSML｜function_calls>", [HEAD]),
    (DSML.replace("｜", "|"), [HEAD]),
    (f'<｜DSML｜invoke name="glob">\n{ARGS}\n</｜DSML｜invoke>', [GLOB]),
    (f"<|tool_calls_section_begin|>\n{KIMI}\n{KIMI}<|tool_calls_section_end|>", [GLOB]),
    ('<|tool_call_begin|> functions.web-kit.fetch:12 <|tool_call_argument_begin|> {"n": 1}', [FETCH]),
    (HARMONY, [GLOB]),
    (f"```tool_code\nprint({PLAIN})\nprint(default_api.now())\n```", [GLOB, NOW]),
    (f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "glob", "parameters": {ARGS}}}]<|END_ACTION|>', [GLOB]),
    (f"<|action_start|><|plugin|>\n{JSON}<|action_end|>", [GLOB]),
    (f"<|start|>assistant to=functions.glob<|channel|>commentary json<|message|>{ARGS}", [GLOB]),
    (f"to=functions.glob<|channel|>commentary json<|message|>{ARGS}<|call|>", [GLOB]),
    ('<|tool_call>call:head{path:<|"|>7<|"|>,lines:3}<tool_call|><|tool_response>', [HEAD]),
    ('<|tool_call>call:glob(pattern: "*.c")<tool_call|>', [GLOB]),
    ("<start_function_call>call:head{path:<escape>7<escape>,lines:3}<end_function_call>", [HEAD]),
]

# The text before the markup, the markup, and the text after it. Each holds GLOB alone.
SURROUNDED = [
    ("I will look: ", PLAIN, "\nOne moment."),
    ("**Action:** ", PLAIN, ""),
    ("Looking.\r\n", PLAIN, "\r\n"),
    ("Looking.\n\n", JSON, "\n"),
    ("Looking.", HERMES, " Done."),
    ("Let me look ", HERMES, ""),
    ("<think>now()\n</think>\n\n", f"```json\n{JSON}\n```", "\n"),
    ("now()\nNo.</think>", PLAIN, ""),
    ("```python\nnow()\n```\n", HERMES, ""),
    ("The `<tool_call>` tag, or <tool_call> for short.\n", HERMES, ""),
    ("It strips the <think> tag, and <pre>, too.\n", HERMES, ""),
    ("Use ``` here.\n</think>\n", HERMES, ""),
    ("A draft:\n```py\nx = 1\n</think>\n\n", HERMES, ""),
    ("It has a <pre>\n</think>\n", HERMES, ""),
    ("A ` here.</think>\n", HERMES, ""),
    ("Plan:\n- Look\n    - for files", HERMES, ""),
    ("> With care", f"[TOOL_CALLS]glob[ARGS]{ARGS}", ""),
    ("A stray ` here.\n", HERMES, ""),
    ("It needs a <code> tag.\n", HERMES, ""),
    ('<tool_call>{"name": "other", "arguments": {}}</tool_call>\n', HERMES, ""),
    ("<|channel|>analysis<|message|>Try\nnow()\n<|end|>", "<|start|>assistant" + HARMONY, ""),
    ("<|channel>thought\nHm.<channel|>", 'call:glob{pattern:<|"|>*.c<|"|>}', ""),
]

NO_CALLS = [
    f"I ran {PLAIN} before.",
    f"{PLAIN} finds them.",
    f"Try this: {PLAIN}, or not.",
    f"found = {PLAIN}",
    f"fs::{PLAIN}",
    f"- {PLAIN}",
    f"> Try: {PLAIN}",
    'glob("*.c")',
    "glob(pattern=name)",
    'glob(pattern="a" + "b")',
    'glob(pattern="a", pattern="b")',
    "head(lines=007)",
    'globs(pattern="*.c")',
    f'other(text="""\n{PLAIN}\n""")',
    f"def glob(pattern):\n    pass\n\n{PLAIN}",
    f"Type `{PLAIN}`",
    f"`{HERMES}`",
    f"``a ` <tool_call>{JSON}</tool_call>``",
    f"Like so:\n\n    {PLAIN}\n\t<tool_call>{JSON}</tool_call>",
    f"```python\n{PLAIN}\n```",
    f"```\n{PLAIN}\n```",
    f"```xml\n{HERMES}\n```",
    f"~~~\n{HERMES}\n~~~",
    f"1. Write ```xml\n{HERMES}",
    f"````\n```\n{HERMES}\n```\n````",
    f"```markdown\n```sh\nls\n```\n{PLAIN}\n```",
    f"<pre>\n{PLAIN}\n</pre>",
    f"An example:\n```json\n{JSON}\n```",
    f"```json\n{JSON}\n```\nThat is the form.",
    f"You would send\n{JSON}\nand wait.",
    f"A model prints <tool_call>{JSON}</tool_call> to call it.",
    f"<think>\n{HERMES}\n</think>No.",
    f"<think>\n{HERMES}",
    f"{HERMES}\nNo, answer in ``` fences.\n</think>\nFour.",
    f"{HERMES}\nThe ` is odd.</think>Four.",
    f"{HERMES}\n~~~\nNo.</think>Four.",
    f"{HERMES}\n<pre>\nNo.</think>Four.",
    f"Its output:\n```\n<think>\nHm.\n</think>\n{HERMES}\n```",
    f"> [TOOL_CALLS]glob[ARGS]{ARGS}",
    f'Like so:\n\n    text = "[TOOL_CALLS][{JSON}]"',
    f"| Hermes | <tool_call>{JSON}</tool_call> |",
    f"It is **<tool_call>{JSON}</tool_call>** there.",
    f"Write <tool_call>{JSON}</tool_call> (with real values).",
    f"格式是<tool_call>{JSON}</tool_call>，服务器会解析它。",
    f"[THINK]\n{PLAIN}\n[/THINK]",
    f"Perhaps\n{HERMES}\nNo.\n</think>\nFour.",
    f"{PLAIN}\n<tool_call>{{'name\n</think>\nFour.",
    f"<|channel|>analysis<|message|>{HERMES}<|end|><|start|>assistant<|channel|>final<|message|>No.",
    '{"name": "glob"}',
    '{"name": "glob", "arguments": 3}',
    '{"name": "glob", "arguments": {}, "author": "me"}',
    '{"name": "glob", "parameters": {"type": "object", "properties": {}}}',
    '<tools>{"name": "glob", "description": "Finds files.", "parameters": {}}</tools>',
    f'{{"examples": [\n{JSON}\n], "tag": "<tool_call>now</tool_call>"}}',
    '<tool_call>{"name": "glob", "arguments": {"pattern": "*.c"}',
    '<tool_call>{"name": "glob", "arguments": "{\\"pattern\\": "}</tool_call>',
    "<function=head>\n<parameter=path>\n7\n</parameter>\n",
    "<tool_call>head<arg_key>path</arg_key><arg_value>7",
]
