"""What each case in field_cases.jsonl expects, through the SDK."""

import datetime
import json
import re
from pathlib import Path

import jsonschema
import pytest

from tests.kernels.expected import EXACT
from tests.sdk.support import written
from tokentrie import ConstraintError, TokenLimitError

LINES = (Path(__file__).parents[1] / "field_cases.jsonl").read_text("utf-8").splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
SATISFIABLE = [name for name, case in CASES.items() if case["accepts"]]


def ask(sdk, name, **options):
    return sdk.generate(**{"prompt": "Give an example.", **CASES[name]["request"], **options})


def compiled(sdk, name):
    request = CASES[name]["request"]
    return sdk.compile(**{key: request[key] for key in request.keys() - {"prompt", "max_tokens"}})


def first_decision(sdk, name):
    """The forced text, and the texts of the tokens that may follow it."""
    constraint = compiled(sdk, name)
    run, matcher = constraint.language.start().forced_run()
    return constraint.vocabulary.spell(run), set(
        map(constraint.vocabulary.piece, matcher.allowed())
    )


@pytest.mark.parametrize("name", SATISFIABLE)
def test_accepts_and_rejects(sdk, name):
    constraint = compiled(sdk, name)
    assert all(map(constraint.accepts, CASES[name]["accepts"]))
    assert not any(map(constraint.accepts, CASES[name]["rejects"]))


@pytest.mark.parametrize("name", SATISFIABLE)
def test_even_a_random_model_writes_valid_answers(load, tiny_path, name):
    sdk, request = load(tiny_path(tokenizer="spm")), CASES[name]["request"]
    for seed in range(3):
        result = ask(sdk, name, temperature=1, seed=seed, max_tokens=70, on_limit="close")
        if "schema" in request:
            jsonschema.validate(json.loads(result.text), request["schema"])
        elif "choices" in request:
            assert result.text in request["choices"]
        else:
            assert re.fullmatch(request.get("regex", "(fig|yam)(/(fig|yam))*"), result.text)
        if name == "impossible-dates":
            datetime.date.fromisoformat(result.value["due"])
        if name == "unique-enum-items":
            assert len(set(result.value["herbs"])) == len(result.value["herbs"])


def test_the_model_decides_whether_to_stop_after_a_shorter_choice(sdk):
    for choice in CASES["choices-prefix"]["accepts"]:
        turns = [{"role": role, "content": choice} for role in ("user", "assistant")]
        assert ask(sdk, "choices-prefix", prompt=[*turns, *turns, turns[0]]).value == choice


@pytest.mark.parametrize("name", ["choices-first-token-bias", "choices-length-bias"])
def test_choices_are_scored_whole(sdk, name):
    result, ranked = ask(sdk, name), sdk.rank(**CASES[name]["request"])
    slack = 1 if EXACT else 0.6
    assert dict(ranked)[result.value] >= slack * ranked[0][1]


def test_an_opening_quote_is_not_forced_alone(sdk):
    forced, following = first_decision(sdk, "jump-forward-open-quote")
    assert not forced.endswith(b'"')
    assert b' ["' in following
    chores = ask(sdk, "jump-forward-open-quote", on_limit="close", max_tokens=40).value["chores"]
    assert all(chore[0].isalnum() for chore in chores)


def test_a_shared_start_of_keys_is_not_forced(sdk):
    constraint = compiled(sdk, "jump-forward-shared-key-prefix")
    run, matcher = constraint.language.start().after_bytes(b'{"').forced_run()
    assert run == ()
    assert {b"user", b"username"} <= set(map(constraint.vocabulary.piece, matcher.allowed()))


def test_a_prompt_that_ends_in_the_middle_of_a_word(sdk):
    assert ask(sdk, "prompt-ends-mid-word", raw=True).text == "day"


def test_text_outside_ascii_is_not_escaped(sdk):
    assert re.fullmatch('{"天気": "(晴れ|曇り|brûlant)"}', ask(sdk, "enum-non-ascii").text)


def test_markers_are_ordinary_text(sdk):
    name, vocabulary = "special-token-text-in-string", sdk._session.tokenizer.vocabulary
    constraint = compiled(sdk, name)
    assert all(map(vocabulary.piece, sdk.tokenize(CASES[name]["request"]["prompt"])))
    assert all(
        map(vocabulary.piece, constraint.language.start().after_bytes(b'{"quoted": "a').allowed())
    )
    result = ask(sdk, name, prefill='{"quoted": "<|im_end|>', max_tokens=5, on_limit="close")
    assert result.value["quoted"].startswith("<|im_end|>")


@pytest.mark.parametrize(("name", "most"), [("whitespace-runaway", 10), ("digit-runaway", 96)])
def test_runaways_end(sdk, name, most):
    result = ask(sdk, name)
    assert result.finish_reason == "stop"
    assert written(result) < most


def test_the_limit_never_gives_broken_json(sdk):
    name, prefill = "close-before-max-tokens", '{"tale": "Once upon a time there was'
    with pytest.raises(TokenLimitError) as caught:
        ask(sdk, name, prefill=prefill, max_tokens=8)
    assert caught.value.text.startswith(prefill)
    result = ask(sdk, name, prefill=prefill, max_tokens=8, on_limit="close")
    assert (list(result.value), result.finish_reason) == (["tale", "stars"], "length")


def test_reasoning_is_apart_from_the_answer(sdk):
    result = ask(sdk, "thinking-then-schema", thinking="on", thinking_budget=8)
    assert result.reasoning
    assert re.fullmatch(r'{"crates": \d+}', result.text)


def test_keys_keep_their_order_after_a_cache_hit(tiny):
    schema = CASES["property-order"]["request"]["schema"]
    swapped = {**schema, "properties": dict(reversed(schema["properties"].items()))}
    for each in (schema, swapped, schema):
        result = ask(tiny, "property-order", schema=each, max_tokens=40, on_limit="close")
        assert list(result.value) == list(each["properties"])


def test_a_grammar_without_a_root(tiny):
    with pytest.raises(ConstraintError, match="root"):
        ask(tiny, "grammar-missing-root")
    assert ask(tiny, "regex-past-accepting-state").text.startswith("v")
