import math

import numpy as np
import pytest

from tests.kernels.expected import EXACT
from tests.sdk.support import ADA, PERSON, REPLY, forget, record
from tokentrie import ModelError
from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.probability import Outlook
from tokentrie.options import Settings
from tokentrie.runtime.context import Run

HEAT = {"schema": record(degrees={"type": "integer", "minimum": 0, "maximum": 30})}
CITY = {"schema": record(city={"type": "string", "maxLength": 5})}
SAME, OTHER, OPEN = 0.8, 0.5, 0.5 / 0.7


def chance(before, written, rival, legal):
    """The model gives 0.5 to what was written, 0.3 to the rival, and 0.2 to something else."""
    pieces = list(dict.fromkeys(["", "zzz", rival, *before, *written]))
    vocabulary = Vocabulary([piece.encode() for piece in pieces], [0])
    taken, other = pieces.index(written[0]) if written else 0, pieces.index(rival)
    logits = np.full(len(pieces), -99, np.float32)
    logits[[taken, other, 1]] = np.log([0.5, 0.3, 0.2])
    outlook = Outlook.of(memoryview(logits), [taken], {1, other if legal else 1}.__contains__)
    return outlook.chance([*map(pieces.index, before + written)], len(before), vocabulary)


@pytest.mark.parametrize(
    ("before", "written", "rival", "legal", "expected"),
    [
        ([" "], ["30", "}"], "40", False, OTHER),
        ([" "], ["30", "}"], "300", False, OTHER),
        ([" "], ["30", "}"], "3", True, OTHER),
        (["4"], ["}"], "0", False, OTHER),
        (["22"], ["}"], ".", False, OTHER),
        (["22"], ["}"], ".", True, OPEN),
        (["22"], [".", "0", "}"], "}", True, SAME),
        (["22"], [".", "5", "}"], "}", True, OTHER),
        (["4", "."], ["5", "}"], "50", True, SAME),
        (["4", "."], ["5", "}"], "05", True, OTHER),
        ([" "], ["7", "}"], "07", False, SAME),
        ([":"], [" ", "7"], " null", False, OTHER),
        ([":"], [" ", "7"], ' "', False, OPEN),
        ([":"], [" null"], ' "', True, OTHER),
        ([":"], [" null"], " None", False, SAME),
        ([":"], [" true"], "True", False, SAME),
        (['"'], ["billing", '"}'], "Bill", False, SAME),
        (['"'], ["nori", '"}'], "Nori", True, OTHER),
        (['"'], ["inch", '"}'], "in", True, OTHER),
        (['"'], ["No", "ri", '"}'], "Nori", True, SAME),
        (["top"], ["_up", '"}'], " up", False, SAME),
        (["Ada"], ['",', ' "age'], '",\n', False, SAME),
        (["Ada"], ['",', ' "age'], '"}', False, OTHER),
        (["Ada"], ['"}'], '",', False, OPEN),
        (["Ada"], ['"]'], '",', False, OTHER),
        (["Ada"], ['"}'], "", False, OTHER),
        ([], ['{"', "a"], "```", False, OPEN),
        (["12"], [], "3", False, OTHER),
        (["12"], [], ".", False, SAME),
        (["card"], [], " arrival", True, OTHER),
    ],
)
def test_a_rival_counts_by_what_it_would_have_said(before, written, rival, legal, expected):
    assert chance(before, written, rival, legal) == pytest.approx(expected)


@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_damaged_logits_are_an_error(bad):
    with pytest.raises(ModelError):
        Outlook.of(memoryview(np.array([0, bad], np.float32)), [1], bool)


@pytest.mark.parametrize(
    ("constraint", "fitting", "overruled"),
    [
        (HEAT, "Set the heating to 22 degrees", "Set the heating to 40 degrees"),
        (HEAT, "Set the heating to 30 degrees", "Set the heating to 300 degrees"),
        (HEAT, "Set the heating to 22 degrees", "Set the heating to 22.5 degrees"),
        (CITY, "The city is Paris", "The city is Paris Nord"),
    ],
)
def test_it_drops_when_the_constraint_overrules_the_model(sdk, constraint, fitting, overruled):
    assert sdk.generate(fitting, **constraint).probability > 0.4
    assert sdk.generate(overruled, **constraint).probability < 0.2


@pytest.mark.parametrize("others", [0, 40])
def test_a_choice_is_unlikely_if_the_model_wanted_none_of_them(sdk, others):
    def probability(*choices):
        listed = [*choices, *(f" #{n}" for n in range(others))]
        return sdk.generate("Monday, Tuesday, Wednesday,", raw=True, choices=listed).probability

    assert probability(" Thursday", " Sunday") > 0.25 > 0.05 > probability(" March", " Sunday")
    assert probability(" thursday", " sunday") > 0.15


def test_it_is_the_product_of_the_models_chances(sdk):
    prompt = [{"role": "user", "content": "What is 17 times 3? Answer with the number."}]
    result = sdk.generate(prompt, regex=r"\d\d")
    session = sdk._session
    context, size = session.engine.context, session.tokenizer.vocabulary.size
    tokens = session.prompts.render(prompt, sdk.compile(), Settings()).tokens
    context.clear()
    position, plain = 0, 1.0
    for token in sdk.tokenize(result.text):
        run = Run(tokens, position, [0], TokenSet(range(size), size))
        row = np.array(context.evaluate([run])[0], np.float64)
        plain *= np.exp(row[token] - np.logaddexp.reduce(row))
        tokens, position = [token], position + len(tokens)
    forget(sdk)
    assert result.probability == pytest.approx(plain, rel=0.25)


@pytest.mark.parametrize(
    "constraint",
    [
        {"schema": PERSON},
        {"skeleton": REPLY},
        {"choices": [f"{mood} {age}" for mood in ("happy", "sad") for age in range(20, 40)]},
        HEAT,
    ],
)
def test_drafts_do_not_change_it(sdk, constraint):
    plain, _, drafted = (
        sdk.generate(ADA, speculate=on, **constraint) for on in (False, True, True)
    )
    assert 0 < plain.probability <= 1
    assert drafted.probability == plain.probability or not EXACT


def test_free_text_has_none_and_the_only_answer_is_certain(sdk):
    assert sdk.generate("Hi", max_tokens=2).probability is None
    assert sdk.generate("Hi", schema={"const": 3}).probability == 1
