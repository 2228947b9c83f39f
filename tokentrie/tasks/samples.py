"""Checks the examples against their constraint, and deals them into folds for cross-validation."""

import itertools
import random
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tokentrie.errors import ExampleError, InputError, Problem
from tokentrie.examples.forms import Form
from tokentrie.examples.pairs import Example
from tokentrie.interrupts import checkpoint
from tokentrie.tasks.conversations.examples import unfold
from tokentrie.tasks.conversations.texts import Latest
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.heads.fitting import NO_FOLD, TAUGHT
from tokentrie.tasks.settings import TRAINING
from tokentrie.values.lexicon import Lexicon


def answer_kind(value: Any) -> str:
    """Equal for answers with the same label, the same calls or the same keys."""
    if isinstance(value, dict):
        return str([key for key, each in value.items() if each is not None])
    if isinstance(value, list):
        return str([each.get("name") if isinstance(each, dict) else each for each in value])
    return str(value)


def checked_samples(
    examples: Sequence[Example], form: Form, lexicon: Lexicon, now: datetime, taught: int = 0
) -> list[Sample]:
    """In random order. The single texts that are derived from conversations have negative numbers.

    The first `taught` examples are corrections. They are the hard cases, and would make every
    answer seem less sure, so they are never held out while there are enough others.
    """
    samples, problems, derived = [], [], dict[str, tuple[Utterance, Any]]()
    for index, (text, expected, own) in enumerate(examples):
        checkpoint()
        try:
            unfolded = unfold(text, expected, form, lexicon, own or now)
        except InputError as error:
            problems.append(Problem(index, str(error)))
            continue
        samples.append(Sample(index, NO_FOLD, unfolded.text, unfolded.text.whole, unfolded.value))
        derived |= {text.string: (text, value) for text, value in unfolded.derived}
    if problems:
        raise ExampleError(problems)
    given = {each.text.string for each in samples if not isinstance(each.text, Latest)}
    numbers = itertools.count(-len(samples) - 2, -1)
    samples += [
        Sample(next(numbers), NO_FOLD, text, text.whole, value)
        for text, value in derived.values()
        if text.string not in given
    ]
    apart = taught if len(samples) - taught >= max(taught, 2 * TRAINING.folds) else 0
    return [each._replace(fold=TAUGHT) for each in samples[:apart]] + _dealt(samples[apart:])


def _dealt(samples: list[Sample]) -> list[Sample]:
    """Folds get alike shares of each kind of answer, and equal texts get the same fold."""

    def key(sample: Sample) -> str:
        return sample.text.string.strip().casefold()

    shuffled, folds = random.Random(TRAINING.seed).sample(samples, len(samples)), dict[str, int]()
    for sample in sorted(shuffled, key=lambda each: answer_kind(each.value)):
        folds.setdefault(key(sample), len(folds) % TRAINING.folds)
    return [sample._replace(fold=folds[key(sample)]) for sample in shuffled]
