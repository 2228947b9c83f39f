"""What `on_limit="close"` costs far from the limit, and what it reports at it."""

import math
import random

import jsonschema
import pytest

from tests.sdk.support import BOOLEAN, INTEGER, STRING, record, written
from tokentrie import CancelledError, TokenLimitError
from tokentrie.constraints import endings
from tokentrie.decode.sampling import Sampler

SHORT = {**STRING, "maxLength": 6}
LONG_ENDINGS = {
    "long string": {"schema": record(a={**STRING, "minLength": 400, "maxLength": 450})},
    "exact length": {"schema": {**STRING, "minLength": 400, "maxLength": 400}},
    "many fields": {"schema": record(**{f"k{n}": [SHORT, BOOLEAN][n % 2] for n in range(80)})},
    "many items": {
        "schema": {"type": "array", "items": record(a=SHORT), "minItems": 60, "maxItems": 60}
    },
    "late long field": {
        "schema": record(
            a={"type": "array", "items": BOOLEAN, "minItems": 60, "maxItems": 70},
            b={**STRING, "minLength": 300, "maxLength": 320},
        )
    },
    "regex": {"regex": "([a-f][0-9]){200}"},
    "grammar": {"grammar": "root ::= [a-z]{400}"},
}


@pytest.fixture
def moves(monkeypatch):
    """Grows by one for each position at which a search for an ending tries bytes."""
    tried, original = [], endings._moves
    monkeypatch.setattr(endings, "_moves", lambda *given: tried.append(1) or original(*given))
    return tried


@pytest.mark.parametrize("name", LONG_ENDINGS)
def test_a_far_limit_costs_a_few_searches_in_all(tiny, moves, name):
    options = {**LONG_ENDINGS[name], "thinking": "off", "temperature": 1, "seed": 0}
    prompt = [{"role": "user", "content": "x"}]
    compiled = tiny.compile(**LONG_ENDINGS[name])
    assert endings.Ending(compiled.vocabulary).find(compiled.language.start(), 2000)
    one_search = len(moves)
    moves.clear()
    result = tiny.generate(prompt, on_limit="close", **options)
    assert result.finish_reason == "stop"
    assert result.stats.sampled_tokens > 100
    assert len(moves) < 2 * one_search + 3 * result.stats.sampled_tokens


def test_a_cancel_reaches_the_search(tiny, moves):
    class InTheSearch:
        def is_set(self):
            return len(moves) >= 20

    with pytest.raises(CancelledError):
        tiny.generate("x", on_limit="close", cancel=InTheSearch(), **LONG_ENDINGS["long string"])
    assert len(moves) < 25


def random_schema(rng, depth=0):
    least = rng.choice([0, 2, 25])
    kinds = [BOOLEAN, INTEGER, {"enum": ["a", "b" * 40]}, {**STRING, "minLength": least}]
    if depth < 2:
        one, other = (random_schema(rng, depth + 1) for _ in range(2))
        kinds = [
            *kinds[: 4 * depth],
            record(first=one, second=other),
            {**record(first=one, second=other), "required": ["second"]},
            {"type": "array", "items": one, "minItems": min(least, 3)},
            {"anyOf": [record(long={**STRING, "minLength": 90}), record(short=one)]},
        ]
    return rng.choice(kinds)


@pytest.mark.parametrize("seed", range(12))
def test_a_mended_ending_fits_whenever_the_first_one_did(tiny, seed):
    schema = random_schema(random.Random(seed))
    compiled = tiny.compile(schema=schema)
    for budget in (8, 30, 70, 200):
        options = {"max_tokens": budget, "temperature": 2, "seed": budget, "thinking": "off"}
        try:
            result = tiny.generate("x", constraint=compiled, on_limit="close", **options)
        except TokenLimitError:
            assert not endings.Ending(compiled.vocabulary).find(compiled.language.start(), budget)
            continue
        jsonschema.validate(result.value, schema)
        assert written(result) <= budget


def test_confidence_is_that_of_the_value_that_was_closed_to(sdk):
    wanted = "San Francisco, the city by the bay in northern California"
    options = {"schema": record(city={"enum": [wanted, "Oslo"]}), "prefill": '{"city": "'}
    prompt = f"I live in {wanted}. Where do I live?"
    free = sdk.generate(prompt, **options)
    closed = sdk.generate(prompt, max_tokens=6, on_limit="close", **options)
    assert (free.value["city"], closed.value["city"]) == (wanted, "Oslo")
    assert free.confidence["city"] > 0.8
    assert 0 < closed.confidence["city"] < 0.2


@pytest.mark.parametrize("picked", [" [", ' ["'])
def test_confidence_counts_a_lone_bracket_with_what_it_is_joined_to(sdk, monkeypatch, picked):
    """Either pick writes the same token, so both have the same chance: the sum of the two."""
    both, chances, pick = sdk.tokenize(" [") + sdk.tokenize(' ["'), [], Sampler.pick

    (forced,) = sdk.tokenize(picked)

    def steered(self, allowed, span, logits, position):
        token = pick(self, allowed, span, logits, position)
        tokens = [token]
        if both[0] in allowed:
            tokens, token = both, forced
        chances.append(sum(math.exp(logits[t] - allowed.log_total(logits)) for t in tokens))
        return token

    monkeypatch.setattr(Sampler, "pick", steered)
    tags = {"type": "array", "items": {"enum": ["red", "blue"]}, "maxItems": 1}
    result = sdk.generate("The car is red.", schema=record(tags=tags))
    assert result.text == '{"tags": ["red"]}'
    assert list(result.confidence.values()) == [pytest.approx(math.prod(chances), rel=1e-3)]
