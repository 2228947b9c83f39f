"""Learns the words that go with each tool, and how the examples' conversations go."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, Final

from tokentrie.evidence.cues import switches_in
from tokentrie.evidence.names import Names, letters
from tokentrie.evidence.references import DICTATED_FIELDS, YES
from tokentrie.examples.forms import Form
from tokentrie.tasks.conversations.habits import Habits, Vocabulary
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.clauses import scalars
from tokentrie.tasks.plans.locating import locate_anyhow
from tokentrie.tasks.plans.wordings import content_keys
from tokentrie.tasks.settings import CALLS, FOLLOW_UPS

_TOPICAL: Final = 0.2  # the share of a tool's examples that must have a word for it to be a subject
_USUALLY: Final = 0.8
_DICTATED: Final = 3  # a field whose values have this many words on average takes sentences


def subject_keys(words: Iterable[str]) -> set[str]:
    return content_keys(word for word in words if not switches_in([word]))


def learn_habits(samples: Sequence[Sample], follow_ups: Sequence[Sample], form: Form) -> Habits:
    plain = (
        {key for sample in samples for key in content_keys(sample.text.words)} if follow_ups else ()
    )
    uses = collections.Counter(
        key
        for each in follow_ups
        if each.value
        for key in subject_keys(_unquoted(each.text, each.value))
    )
    exchanges = [each for each in samples if each.text.turns]
    return Habits(
        _vocabularies(samples, form),
        sorted(key for key, count in uses.items() if count > 1 and key not in plain),
        len(exchanges) > FOLLOW_UPS.exchanges * len(samples),
        form.makes_calls or sum(map(_ends_in_news, exchanges)) >= _USUALLY * len(exchanges),
    )


def _ends_in_news(sample: Sample) -> bool:
    text, last = sample.text, sample.text.turns[-1]
    agrees = not YES.isdisjoint(map(letters, text.words[slice(*last)]))
    return agrees or any(locate_anyhow(text, last, value) for value in scalars(sample.value))


def _unquoted(text: Utterance, value: Any) -> list[str]:
    quoted = {word for each in scalars(value) for word in Names.words_of(str(each))}
    return [word for word in text.words if letters(word) not in quoted and not text.is_number(word)]


def _vocabularies(samples: Iterable[Sample], form: Form) -> dict[str, Vocabulary]:
    said = collections.defaultdict[str, list[list[str]]](list)
    lengths = collections.defaultdict[tuple[str, str], list[int]](list)
    for *_, text, _, value in samples:
        is_call = form.makes_calls and len(value) == 1
        if not (is_call or isinstance(value, dict)) or len(text.words) > CALLS.longest_framed:
            continue
        tool, arguments = value[0].values() if is_call else ("", value)
        said[tool].append(_unquoted(text, arguments))
        for key, value in arguments.items():
            lengths[tool, key] += [len(value.split())] if isinstance(value, str) else []
    everywhere = collections.Counter(
        k for own in said.values() for w in own for k in content_keys(w)
    )
    found = {}
    for tool, texts in said.items():
        counts = collections.Counter(key for words in texts for key in subject_keys(words))
        found[tool] = Vocabulary(
            sorted({key for words in texts for key in content_keys(words) if everywhere[key] > 1}),
            sorted(key for key, count in counts.items() if count >= max(2, _TOPICAL * len(texts))),
            [
                key
                for (own, key), sizes in lengths.items()
                if own == tool
                and sizes
                and (statistics.mean(sizes) >= _DICTATED or key in DICTATED_FIELDS)
            ],
        )
    return found
