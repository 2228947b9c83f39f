"""`rank` and `choices=`, against scoring each choice on its own."""

import random

import numpy as np
import pytest

from tests.kernels.expected import EXACT
from tests.sdk.support import forget
from tokentrie._mask import TokenSet
from tokentrie.decode.choosing import MOST_SCORED_CHOICES
from tokentrie.options import Settings
from tokentrie.runtime.context import Run

MESSAGES = [{"role": "user", "content": "Pick one."}]


def one_by_one(sdk, messages, choices):
    session = sdk._session
    context, vocabulary = session.engine.context, session.tokenizer.vocabulary
    everything = TokenSet(range(vocabulary.size), vocabulary.size)
    free_text = session.compiler.free_text()
    prompt = session.prompts.render(messages, free_text, Settings(thinking="off")).tokens
    scores = []
    for choice in choices:
        context.clear()
        fed, position, score = prompt, 0, 0.0
        for wanted in [*([token] for token in sdk.tokenize(choice)), list(vocabulary.end_tokens)]:
            row = np.array(context.evaluate([Run(fed, position, [0], everything)])[0], np.float64)
            score += np.logaddexp.reduce(row[wanted]) - np.logaddexp.reduce(row)
            fed, position = wanted, position + len(fed)
        scores.append(score)
    forget(sdk)
    return dict(zip(choices, np.array(scores) - np.logaddexp.reduce(scores), strict=True))


def labels(seed, count):
    draw, words = random.Random(seed), ["red", "green", "table", "é", "_", " the", "x", "🙂"]
    return list({"".join(draw.choices(words, k=draw.randrange(5))): 0 for _ in range(count)})


@pytest.mark.parametrize(
    ("architecture", "count"), [("llama", 1), ("llama", 150), ("gemma3", 30), ("lfm2", 12)]
)
def test_rank_equals_scoring_one_by_one(load, tiny_path, architecture, count):
    sdk, choices = load(tiny_path(architecture)), labels(0, count)
    ranked = sdk.rank(MESSAGES, choices)
    assert [chance for _, chance in ranked] == sorted(dict(ranked).values(), reverse=True)
    assert sum(dict(ranked).values()) == pytest.approx(1)
    exact = EXACT and architecture != "lfm2"
    expected = pytest.approx(one_by_one(sdk, MESSAGES, choices), abs=1e-3 if exact else 0.5)
    assert {choice: np.log(chance) for choice, chance in ranked} == expected


def test_generate_takes_the_choice_that_ranks_first(tiny):
    for seed in range(30):
        choices = [label for label in labels(seed, MOST_SCORED_CHOICES) if label]
        best = tiny.generate(MESSAGES, choices=choices, thinking="off").value
        assert best == tiny.rank(MESSAGES, choices)[0][0]


@pytest.mark.parametrize("others", [0, 2 * MOST_SCORED_CHOICES])
def test_a_likely_first_token_does_not_drag_the_answer(sdk, others):
    choices = [" Thursdayish", " Friday", *(f"#{n}" for n in range(others))]
    prompt = "Monday, Tuesday, Wednesday,"
    assert sdk.generate(prompt, raw=True, regex="|".join(choices)).value == " Thursdayish"
    assert sdk.generate(prompt, raw=True, choices=choices).value == " Friday"


def test_raw_choices_may_finish_the_last_word(sdk):
    prompt, choices = "Monday, Tuesday, Wednes", ["s", "day, Thursday"]
    assert sdk.rank(prompt, choices, raw=True)[0][0] == choices[1]
    assert sdk.generate(prompt, choices=choices, raw=True).value == choices[1]
