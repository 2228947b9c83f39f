import math

import llama_cpp
import numpy as np
import pytest

from tests.sdk.support import ADA, PERSON
from tokentrie import Text

CLOSE = {"max_tokens": 40, "on_limit": "close"}


def spelled(entries):
    return b"".join(each.data for each in entries).decode()


def test_they_are_the_softmax_of_llama_cpps_logits(load, tiny_path):
    tiny = load(tiny_path(), kernels=False)
    prompt = tiny.tokenize("the quick brown fox")
    (entry,) = tiny.generate(prompt, regex="[a-z]", logprobs=5).logprobs
    oracle = llama_cpp.Llama(str(tiny_path()), logits_all=True, n_threads=1, verbose=False)
    oracle.eval(prompt)
    letters = [chr(code) for code in range(ord("a"), ord("z") + 1)]
    logits = oracle.scores[len(prompt) - 1][[tiny.tokenize(each)[0] for each in letters]]
    oracle.close()
    expected = dict(zip(letters, logits - np.logaddexp.reduce(logits), strict=True))
    found = [each.logprob for each in entry.top]
    assert found == pytest.approx(sorted(expected.values(), reverse=True)[:5], abs=0.05)
    for each in (entry, *entry.top):
        assert each.logprob == pytest.approx(expected[each.data.decode()], abs=0.05)


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        ("Tell a story.", {"max_tokens": 6, "temperature": 1, "seed": 1, "presence_penalty": 1}),
        (ADA, {"schema": PERSON, **CLOSE}),
        (ADA, {"schema": PERSON, "prefill": '{"name": "Ad', **CLOSE}),
        ("The capital of Fra", {"raw": True, "max_tokens": 4}),
        ("Say it.", {"regex": "[😀🦀]{2} é"}),
    ],
)
@pytest.mark.usefixtures("repeatable")
def test_they_spell_the_answer_and_do_not_change_it(sdk, prompt, options):
    plain = sdk.generate(prompt, **options)
    *events, result = sdk.stream(prompt, logprobs=2, **options)
    assert (result.text, result.probability, plain.logprobs) == (plain.text, plain.probability, ())
    assert options.get("prefill", "") + spelled(result.logprobs) == result.text
    streamed = [each for event in events if isinstance(event, Text) for each in event.logprobs]
    assert tuple(streamed) == result.logprobs
    for entry in result.logprobs:
        assert entry.logprob <= (entry.top[0].logprob if entry.top else 0)
        assert sum(math.exp(each.logprob) for each in entry.top) <= 1.001
    assert sum(not entry.top for entry in result.logprobs) <= result.stats.forced_tokens


def test_a_stop_string_has_none(sdk):
    result = sdk.generate("1, 2, 3, 4, 5, 6,", raw=True, stop=", 9", logprobs=0)
    assert spelled(result.logprobs) == result.text == " 7, 8"


def test_calls_have_none_and_a_reply_has_its_own(sdk):
    def ring(): ...

    result = sdk.generate("Ring.", tools=[ring], tool_choice="ring", logprobs=1)
    assert result.tool_calls
    assert result.logprobs == ()
    result = sdk.generate("How many legs has a cat?", tools=[ring], logprobs=0, max_tokens=20)
    assert spelled(result.logprobs) == result.prose + result.text


def test_a_choice_that_is_scored_whole_is_one_entry(sdk):
    result = sdk.generate("What colour is grass?", choices=["bright green", "blue"], logprobs=1)
    (entry,) = result.logprobs
    assert entry.data.decode() == result.value
    assert math.exp(entry.logprob) == pytest.approx(result.probability)
