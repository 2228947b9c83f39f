"""The mask of each format against the slow path, and answers against schemas."""

import json
import random

import jsonschema
import pytest

from tests.sdk.support import INTEGER, STRING, record

KINDS = ["listed", "elements", "python", "marked"]
PARAMETERS = {
    "a": {
        "type": "object",
        "properties": {"x": INTEGER | {"minimum": 3, "maximum": 50}, "text": STRING, "t": {}},
        "required": ["x"],
    },
    "ab": record(
        mode={"enum": ["on", 'o"ff', 1, None]},
        items={"type": "array", "items": record(id={"type": "number"}, ok={"type": "boolean"})},
    ),
    "free": {"type": "object", "additionalProperties": {"type": ["string", "integer"]}},
    "empty": {"type": "object", "properties": {}},
}
TOOLS = [{"name": name, "parameters": schema} for name, schema in PARAMETERS.items()]


@pytest.mark.parametrize("name", KINDS)
def test_the_mask_holds_exactly_the_legal_tokens(speaker, name):
    sdk, chance = speaker(name).sdk, random.Random(0)
    constraint = sdk.compile(tools=TOOLS, tool_choice="required")
    vocabulary = constraint.vocabulary
    for _ in range(2):
        matcher = constraint.language.start()
        for _ in range(12):
            end = matcher.forced_run()[1]
            matcher = end if chance.random() < 0.8 else matcher
            legal = {token for token in range(vocabulary.size) if matcher.after(token)}
            assert set(matcher.allowed()) == legal | set(vocabulary.end_tokens * matcher.may_end)
            assert legal or matcher.finished
            if not legal:
                break
            closing = [token for token in legal if not vocabulary.piece(token).isalnum()]
            closing = [t for t in closing if vocabulary.piece(t)[:1] in b'"]},<)']
            token = chance.choice(sorted(closing if closing and chance.random() < 0.5 else legal))
            matcher = matcher.after(token)


@pytest.mark.parametrize("name", KINDS)
def test_a_random_model_makes_only_valid_calls(speaker, name):
    sdk = speaker(name).sdk
    options = {"tools": TOOLS, "max_tokens": 80, "on_limit": "close", "thinking": "off"}
    for seed, tool in enumerate(["required", "ab"]):
        result = sdk.generate(f"x{seed}", tool_choice=tool, temperature=2, seed=seed, **options)
        assert result.tool_calls
        for call in result.tool_calls:
            jsonschema.validate(call.arguments, PARAMETERS[call.name])


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    "value",
    ['a "b" \\ c\'s\n\td', "", "12", "東京 🙂 <b>", -1.5, True, None, [], [[1], {"k": "v, w"}], {}],
    ids=repr,
)
def test_what_the_template_writes_is_read_back(speaker, name, value):
    model, kind = speaker(name), STRING if isinstance(value, str) else {}
    tools = [{"name": "f", "parameters": record(v=kind)}]
    call = {"id": "call00000", "name": "f", "arguments": {"v": value}}
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
    text = model.spell(model.prompt(messages, tools=tools)).decode()
    script = text.split("assistant:")[1].partition("<|im_end|>")[0]
    (made,) = model.say(script, tools=tools, tool_choice="required").tool_calls
    assert json.dumps(made.arguments) == json.dumps({"v": value})


def test_optional_arguments_come_in_any_order(speaker):
    accepts = speaker("python").sdk.compile(tools=TOOLS, tool_choice="required").accepts
    assert accepts('<|do|>a(text="", x=4)<|done|>')
    assert accepts('<|do|>a(x=4, text="")<|done|>')
    assert not accepts("<|do|>a(x=4, x=4)<|done|>")
    assert not accepts('<|do|>a(text="")<|done|>')


@pytest.mark.parametrize("name", ["listed", "python"])
def test_drafts_change_no_call(speaker, repeatable, name):
    options = {"tools": TOOLS, "tool_choice": "ab", "max_tokens": 70, "on_limit": "close"}
    generate = speaker(name).sdk.generate
    results = [generate("x", speculate=on, **options) for on in (True, False)]
    drafted, plain = ([call.arguments for call in result.tool_calls] for result in results)
    assert drafted == plain
