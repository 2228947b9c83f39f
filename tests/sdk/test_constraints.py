"""Each kind of constraint, and the options that act on it, through `generate`."""

import dataclasses
import itertools
import json
import re
import string
from typing import Literal, TypedDict

import jsonschema
import pydantic
import pytest

from tests.eliza import envelopes
from tests.sdk.support import ADA, PERSON, REPLY, STRING, record, written
from tokentrie import (
    ConstraintError,
    InputError,
    Skeleton,
    Span,
    TokenLimitError,
    TriggerError,
    ValidationError,
)
from tokentrie.eliza import HarnessSchema, generate_options

CLOSE = {"max_tokens": 60, "on_limit": "close"}
DAYS = "Days: Monday, Tuesday, Wednesday, Thursday, Friday.\nDays: Monday, Tuesday, Wednesday,"
NAMES = ["red", "green", "greenish", "blue"]


class Model(pydantic.BaseModel):
    name: str
    age: int = pydantic.Field(ge=0, le=120)


@dataclasses.dataclass
class Data:
    name: str
    age: int


class Typed(TypedDict):
    name: str
    age: int


@pytest.mark.parametrize("kind", [Model, Data, Typed])
def test_python_types(sdk, kind):
    assert sdk.generate(ADA, schema=kind).value == kind(name="Ada", age=36)


def test_a_json_schema_with_confidence(sdk):
    result = sdk.generate(ADA, schema=PERSON)
    assert result.text == json.dumps(result.value)
    assert (result.value["mood"], result.finish_reason) == ("happy", "stop")
    assert result.confidence.keys() == {"mood", "ok"}
    assert all(0 < chance <= 1 for chance in result.confidence.values())


@pytest.mark.usefixtures("repeatable")
def test_confidence_is_the_chance_of_being_drawn(tiny):
    skeleton = Skeleton([Span.literal('{"x":'), Span.enum(["7", "9"], "x"), Span.literal("}")])
    options = {"skeleton": skeleton, "thinking": "off"}
    best = tiny.generate("x", **options)
    plan = [{"spanIndex": 1, "temperature": 1}]
    draws = [tiny.generate("x", **options, span_samplers=plan, seed=n) for n in range(300)]
    share = sum(r.confidence == best.confidence for r in draws) / len(draws)
    assert share == pytest.approx(best.confidence["x"], abs=0.08)


def test_a_validator_that_refuses(tiny):
    class Picky(pydantic.BaseModel):
        colour: Literal["red", "blue"]

        @pydantic.field_validator("colour")
        @classmethod
        def refuse(cls, _):
            raise ValueError("not today")

    with pytest.raises(ValidationError, match="not today") as caught:
        tiny.generate("x", schema=Picky)
    assert json.loads(caught.value.text)["colour"] in ("red", "blue")


def test_a_compiled_constraint(tiny, sdk):
    constraint = tiny.compile(choices=NAMES)
    assert tiny.generate("x", constraint=constraint).text == tiny.generate("x", choices=NAMES).text
    with pytest.raises(ConstraintError, match="another model"):
        sdk.generate("x", constraint=constraint)


def test_a_grammar_wins_over_a_skeleton(tiny):
    grammar = 'root ::= "aye" | "nay"'
    assert tiny.generate("x", skeleton=REPLY, grammar=grammar).text in ("aye", "nay")
    assert tiny.generate("x", harness=HarnessSchema(REPLY, grammar)).text in ("aye", "nay")
    result = tiny.generate("x", harness=HarnessSchema(REPLY).to_json(), **CLOSE)
    assert list(result.value) == ["action", "count", "text"]


@pytest.mark.parametrize(
    ("call", "keys"),
    [
        (envelopes.RESPONSE_HANDLER_CALL, "shouldRespond contexts replyText emotion"),
        (envelopes.LOOSE_PLANNER_CALL, "action parameters thought"),
        (envelopes.STRICT_PLANNER_CALL, "action parameters thought"),
    ],
    ids=["response handler", "loose planner", "strict planner"],
)
def test_eliza_envelopes(sdk, call, keys):
    result = sdk.generate("Set a timer for five minutes.", **generate_options(call))
    assert list(result.value) == keys.split()
    assert sdk.compile(grammar=call["grammar"]).accepts(result.text)


def tree(sdk, names, path="action"):
    return {"path": path, "leaves": [{"name": n, "tokens": sdk.tokenize(n)} for n in names]}


@pytest.mark.parametrize("skeleton", [None, REPLY])
@pytest.mark.usefixtures("repeatable")
def test_token_tree_modes(tiny, skeleton):
    names = ["REPLY", "SEND", "SEND_MESSAGE"]

    def answers(**options):
        options |= {"skeleton": skeleton, "token_tree": tree(tiny, names), "thinking": "off"}
        values = [tiny.generate("x", seed=n, **options, **CLOSE).value for n in range(25)]
        return {value["action"] if skeleton else value for value in values}

    assert len(answers(tree_mode=0, temperature=50)) == 1
    assert answers(tree_mode=1, temperature=50) == set(names)
    assert answers(tree_mode=1) <= set(names)


def test_a_foreign_token_tree(sdk, tiny):
    with pytest.raises(ConstraintError, match="another model"):
        sdk.generate("x", token_tree=tree(tiny, NAMES))


@pytest.mark.usefixtures("repeatable")
def test_closed_spans_are_argmax_unless_a_plan_says_otherwise(tiny):
    def values(**options):
        options |= {"skeleton": REPLY, "temperature": 50, **CLOSE}
        results = [tiny.generate("x", seed=n, thinking="off", **options) for n in range(12)]
        return [len({r.value[key] for r in results}) > 1 for key in ("action", "count", "text")]

    assert values() == [False, False, True]
    assert values(span_samplers=[{"spanIndex": 1, "temperature": 50}])[0]
    assert values(span_samplers=[{"spanIndex": 5, "temperature": 0}]) == [False] * 3
    with pytest.raises(InputError, match="span 7"):
        values(span_samplers=[{"spanIndex": 7, "temperature": 0}])


def test_prefill_is_healed(sdk):
    result = sdk.generate("Elizabeth is 36.", schema=Data, prefill='{"name": "Elizabe')
    assert result.value == Data("Elizabeth", 36)
    with pytest.raises(InputError, match="starts with"):
        sdk.generate(ADA, schema=Data, prefill='{"age"')
    with pytest.raises(InputError, match=r"spaced as by json\.dumps"):
        sdk.generate(ADA, schema=Data, prefill='{"name":"Ada"')


@pytest.mark.parametrize(("repeats", "is_loop"), [(1, False), (200, True)])
def test_the_limit_names_a_loop(sdk, repeats, is_loop):
    with pytest.raises(TokenLimitError) as caught:
        sdk.generate(ADA, regex=f"(again and ){{{repeats}}}the very end", max_tokens=2 * repeats)
    assert ("repeating itself" in str(caught.value)) == is_loop


def test_an_unknown_option_is_told_the_known_ones(sdk):
    with pytest.raises(InputError, match=r"'max_new_tokens'.* max_tokens"):
        sdk.generate(ADA, max_new_tokens=3)


@pytest.mark.parametrize("tokenizer", ["bpe", "spm"])
def test_every_start_of_an_answer_can_be_a_prefill(load, tiny_path, tokenizer):
    sdk = load(tiny_path(tokenizer=tokenizer))
    for text, constraint in [
        ('{"name": "Zürich 🙂", "age": 36, "mood": "sad", "ok": true}', sdk.compile(schema=PERSON)),
        ("greenish", sdk.compile(token_tree=tree(sdk, NAMES))),
        ("the table 20", sdk.compile(regex="the [a-z]{5} [0-9]{2}")),
    ]:
        for length in range(len(text) + 1):
            result = sdk.generate("x", constraint=constraint, prefill=text[:length], **CLOSE)
            assert result.text.startswith(text[:length])
            assert constraint.accepts(result.text)


def test_raw_text_is_healed_without_spending_its_budget(sdk):
    result = sdk.generate("Monday, Tuesday, Wednes", raw=True, max_tokens=1)
    assert (result.text, written(result), result.finish_reason) == ("day", 1, "length")


def test_stop_strings(sdk):
    prompt = DAYS
    result = sdk.generate(prompt, raw=True, stop=["never", "day, Fr"], max_tokens=9)
    assert (result.text, result.finish_reason) == (" Thurs", "stop")
    result = sdk.generate(prompt, raw=True, stop="Thursday!", max_tokens=1)
    assert (result.text, result.finish_reason) == (" Thursday", "length")


def test_lazy(sdk):
    prompt, options = DAYS, {"raw": True, "regex": "Friday=[0-9]"}
    result = sdk.generate(prompt, lazy="Fri", **options)
    assert result.prose == " Thursday, "
    assert re.fullmatch("Friday=[0-9]", result.text)
    with pytest.raises(TriggerError) as caught:
        sdk.generate(prompt, lazy="Friday=", max_tokens=2, **options)
    assert caught.value.text == " Thursday,"
    with pytest.raises(InputError, match="trigger"):
        sdk.generate(prompt, lazy=True, **options)


def test_lazy_takes_its_trigger_from_the_constraint(sdk):
    result = sdk.generate("user = {'name': 'Bo'}\nuser =", raw=True, schema=Data, lazy=True)
    assert (result.prose, type(result.value)) == (" ", Data)
    result = sdk.generate(ADA, schema=Data, lazy=True, prefill='Here: {"name": "Ada')
    assert (result.prose, result.value) == ("Here: ", Data("Ada", 36))


def test_a_trigger_may_begin_in_the_prefill(sdk):
    options = {"raw": True, "regex": "Friday=[0-9]", "lazy": "Friday", "max_tokens": 4}
    result = sdk.generate(DAYS, prefill=" Thursday, Fr", **options)
    assert (result.prose, result.text[:-1]) == (" Thursday, ", "Friday=")


def test_thinking(tiny):
    options = {"schema": record(n={"enum": [1, 2]}), "max_tokens": 12}
    on = tiny.generate("x", thinking="on", thinking_budget=20, **options)
    off = tiny.generate("x", thinking="off", **options)
    assert on.reasoning
    assert not off.reasoning
    assert {on.text, off.text} <= {'{"n": 1}', '{"n": 2}'}
    assert written(on) <= 20 + 12
    assert tiny.generate("x", thinking="on", thinking_budget=0, **options).reasoning == ""


@pytest.mark.usefixtures("repeatable")
def test_auto_thinks_when_the_model_opens_the_block(load, tiny_path):
    tiny = load(tiny_path(chat_template="{{ messages[0].content }}"))

    def opens(prompt):
        return tiny.generate(prompt, thinking="off", max_tokens=1).text == "<think>"

    prompt = next(filter(opens, map("".join, itertools.product(string.printable, repeat=2))))
    assert tiny.generate(prompt, max_tokens=1, thinking_budget=5).reasoning
    other = next(text for text in "abc" if not opens(text))
    assert not tiny.generate(other, max_tokens=1, thinking_budget=5).reasoning


def test_a_template_that_opens_the_block_itself(load, tiny_path):
    template = "{{ messages[0].content }}{% if enable_thinking is not false %}<think>\n{% endif %}"
    sdk = load(tiny_path(chat_template=template))
    assert sdk.generate("x", choices=NAMES, thinking_budget=5).reasoning
    assert not sdk.generate("x", choices=NAMES, thinking="off").reasoning


LONG = "a very long value that takes up a great many tokens"
AT_THE_LIMIT = [  # a constraint, and one of its short answers
    ({"schema": PERSON}, '{"name": "", "age": 0, "mood": "sad", "ok": true}'),
    ({"schema": list[list[str]]}, "[]"),
    ({"schema": record(a={"enum": [LONG, "b"]}, b={"enum": [LONG, "z"]})}, '{"a": "b", "b": "z"}'),
    ({"schema": record(a={**STRING, "minLength": 3, "maxLength": 90})}, '{"a": "abc"}'),
    (
        {"schema": {"type": "array", "items": Model.model_json_schema(), "minItems": 1}},
        '[{"name": "", "age": 0}]',
    ),
    ({"schema": record(a={**STRING, "format": "date"})}, '{"a": "2000-01-01"}'),
    ({"schema": record(a={})}, '{"a": 0}'),
    ({"skeleton": REPLY}, '{"action":"SEND","count":0,"text":""}'),
    ({"choices": [LONG, "z"]}, "z"),
    ({"regex": "[^x]*x"}, "x"),
    ({"regex": r"[a-z ]+\."}, "a."),
    ({"grammar": 'root ::= "(" root* ")" | [a-z]+ ";"'}, "()"),
]


@pytest.mark.parametrize("tokenizer", ["bpe", "spm"])
@pytest.mark.parametrize(
    ("options", "short"), AT_THE_LIMIT, ids=[short for _, short in AT_THE_LIMIT]
)
@pytest.mark.usefixtures("repeatable")
def test_closing_at_the_limit(load, tiny_path, tokenizer, options, short):
    sdk = load(tiny_path(tokenizer=tokenizer))
    constraint, enough = sdk.compile(**options), len(sdk.tokenize(short))
    assert constraint.accepts(short)
    for budget in {1, 2, max(1, enough - 3), *range(enough, enough + 30, 3)}:
        request = {"constraint": constraint, "temperature": 1, "seed": budget, "thinking": "off"}
        try:
            result = sdk.generate("x", max_tokens=budget, on_limit="close", **request)
        except TokenLimitError:
            assert budget < enough + 2
            continue
        assert constraint.accepts(result.text)
        assert written(result) <= budget
        if isinstance(options.get("schema"), dict):
            jsonschema.validate(result.value, options["schema"])
        if result.finish_reason == "stop":
            assert result.text == sdk.generate("x", max_tokens=budget, **request).text


def test_closing_through_a_token_tree_spelled_byte_by_byte(tiny):
    skeleton = Skeleton([Span.string("a"), Span.literal(","), Span.enum(NAMES, "action")])
    leaves = [{"name": n, "tokens": [tiny.tokenize(c)[0] for c in n]} for n in NAMES]
    options = {"skeleton": skeleton, "token_tree": {"path": "action", "leaves": leaves}}
    result = tiny.generate("x", max_tokens=20, on_limit="close", **options)
    assert tiny.compile(skeleton=skeleton).accepts(result.text)


def test_closing_at_the_end_of_the_context(load, tiny_path):
    sdk, prompt = load(tiny_path(), n_ctx=64), [{"role": "user", "content": "x"}]
    result = sdk.generate(prompt, regex="[a-z]{1,900}!|[a-z]{70}", on_limit="close", thinking="off")
    assert result.stats.prompt_tokens + written(result) <= 64
    with pytest.raises(TokenLimitError, match="context of 64"):
        sdk.generate(prompt, regex="[0-9]{200}")
