import ctypes
import json

import numpy as np
import pytest

from tests.sdk.support import INTEGER, STRING, record
from tokentrie import InputError
from tokentrie._mask import TokenSet
from tokentrie.decode.penalties import REPEAT_WINDOW, Penalties
from tokentrie.options import Settings
from tokentrie.runtime.library import llama

HARSH = {"frequency_penalty": 2, "presence_penalty": 2, "repeat_penalty": 100}


def by_llama_cpp(logits, history, repeat, frequency, presence):
    sampler = llama.llama_sampler_init_penalties(
        len(logits), REPEAT_WINDOW, repeat, frequency, presence
    )
    data = (llama.llama_token_data * len(logits))(*enumerate(logits.tolist()))
    for token in history:
        llama.llama_sampler_accept(sampler, token)
    candidates = llama.llama_token_data_array(data, len(data), -1, False)
    llama.llama_sampler_apply(sampler, ctypes.byref(candidates))
    llama.llama_sampler_free(sampler)
    return [each.logit for each in data]


@pytest.mark.parametrize(
    ("length", "repeat", "frequency", "presence"),
    [(0, 1.3, 1, 1), (60, 1.3, 0.7, 0.4), (60, 0.8, -2, -1), (200, 1.5, 0, 0)],
)
def test_the_arithmetic_is_llama_cpps(tiny, length, repeat, frequency, presence):
    vocabulary, random = tiny.compile().vocabulary, np.random.default_rng(length)
    logits = random.normal(0, 5, vocabulary.size).astype(np.float32)
    history = random.choice(tiny.tokenize("the quick brown fox jumps, 0123456789"), length).tolist()
    settings = Settings(
        repeat_penalty=repeat, frequency_penalty=frequency, presence_penalty=presence
    )
    penalties, before = Penalties(settings, vocabulary), logits.copy()
    everything = TokenSet(range(vocabulary.size), vocabulary.size)
    for token in history:
        penalties.count(token, everything)
    expected = by_llama_cpp(logits, history, repeat, frequency, presence)
    assert list(penalties.applied(everything, logits.data)) == pytest.approx(expected, abs=1e-4)
    assert (logits == before).all()


def test_neutral_values_cost_nothing(tiny):
    assert (
        Penalties.of(Settings(presence_penalty=0, logit_bias={}), tiny.compile().vocabulary) is None
    )


def test_penalties_count_what_the_answer_has_written(tiny):
    (a,) = tiny.tokenize("a")

    def written(**options):
        return tiny.generate("a a a", logit_bias={a: 100}, max_tokens=3, **options).text

    assert written() == "aaa"
    assert written(repeat_penalty=100).startswith("a")
    assert written(repeat_penalty=100) != "aaa"


def test_numbers_nulls_and_the_ends_of_strings_may_repeat(sdk):
    nullable = {"type": ["string", "null"]}
    schema = record(a=INTEGER, b=STRING, c=STRING, d=STRING, e=nullable, f=nullable, g=nullable)
    value = {"a": 1111, "b": "red", "c": "blue", "d": "green", "e": None, "f": None, "g": None}
    ask = {"role": "user", "content": "Again."}
    shown = [ask, {"role": "assistant", "content": json.dumps(value)}]
    assert sdk.generate([*shown, *shown, ask], schema=schema, **HARSH).value == value


def test_a_bias_picks_among_what_the_constraint_allows(sdk):
    (blue,), (cat,) = sdk.tokenize("blue"), sdk.tokenize(" cat")
    assert sdk.generate("Hi", logit_bias={cat: 100}, max_tokens=3).text == " cat cat cat"
    grass = "What colour is grass?"
    pushed = sdk.generate(grass, choices=["green", "blue"], logit_bias={blue: 100, cat: 100})
    assert pushed.value == "blue"
    assert pushed.probability < 0.5  # still the model's own
    assert sdk.generate(grass, choices=["blue"], logit_bias={blue: -100}).value == "blue"


@pytest.mark.parametrize(
    "options",
    [
        {"frequency_penalty": 2.5},
        {"presence_penalty": float("nan")},
        {"repeat_penalty": 0},
        {"logprobs": True},
        {"logprobs": 21},
        *({"logit_bias": bias} for bias in ([1], {"1": 1}, {-1: 1}, {10**30: 1}, {1: 101})),
    ],
    ids=str,
)
def test_bad_values_are_refused_by_name(tiny, options):
    with pytest.raises(InputError, match=min(options)):
        tiny.generate("Hi", **options)
