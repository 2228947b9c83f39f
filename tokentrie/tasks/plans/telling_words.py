"""The words that tell a classified argument's value, such as "off".

With a handful of examples for each value, a classifier alone is seldom sure, and often wrong.
"""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Final

from tokentrie.evidence.cues import DETERMINERS, JOINERS, SWITCHES
from tokentrie.evidence.names import digest, letters
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.clauses import scalars

_STEM: Final = 7  # letters, which leaves out most endings


@functools.lru_cache(1 << 12)
def _key(word: str) -> str:
    word = letters(word)
    is_empty = not word or word in JOINERS or word in DETERMINERS - SWITCHES[0]  # German "an" tells
    return "" if is_empty else digest([word[:_STEM]])


def keys_of(words: Iterable[str]) -> list[str]:
    return [*filter(None, map(_key, words))]


def _keys(sample: Sample) -> list[str]:
    return keys_of(sample.text.words[slice(*sample.words)])


def _switches(labelled: Sequence[tuple[list[str], int]]) -> dict[str, int]:
    """For two labels, the pair of opposites that parts their examples best, if any does."""
    best: tuple[int, dict[str, int]] = 1, {}
    for pair in zip(SWITCHES[::2], SWITCHES[1::2], strict=True):
        for order in (pair, pair[::-1]) if {label for _, label in labelled} == {0, 1} else ():
            cues = {key: label for label, words in enumerate(order) for key in keys_of(words)}
            found = [({cues[key] for key in keys if key in cues}, own) for keys, own in labelled]
            lead = sum(1 if own in labels else -2 for labels, own in found if len(labels) == 1)
            best = max(best, (lead, cues), key=lambda each: each[0])
    return best[1]


def learn_cues(samples: Sequence[Sample], clauses: Sequence[Sample]) -> dict[str, int]:
    """By key, the label that it speaks for. `clauses` are those of all tools, with their calls."""
    own = {(sample.example, sample.words) for sample in samples}
    common = collections.Counter[str]()
    for clause in clauses:
        if (clause.example, clause.words) not in own:
            common.update({*_keys(clause)})
        for value in scalars(clause.value):  # the other arguments
            common.update(keys_of(str(value).split("_")) * 2 * (value != _tool(clause)))
    labelled = [(_keys(sample), sample.value) for sample in samples]
    cues, is_switch = _switches(labelled), len({label for _, label in labelled}) == 2
    switches = {key for each in SWITCHES * is_switch for key in keys_of(each)}  # however common
    uses = collections.defaultdict[str, list[int]](list)
    for keys, label in labelled:
        for key in {*keys}:
            uses[key].append(label)
    for keys, label in labelled:
        if not any(cues.get(key) == label for key in keys):
            telling = (key for key in keys if common[key] < 2 or key in switches)
            pure = [key for key in telling if {*uses[key]} == {label}]
            if pure:  # of those as common, the first, which is the verb
                cues[max(pure, key=lambda key: len(uses[key]))] = label
    return cues


def _tool(clause: Sample) -> object:
    return clause.value.get("name") if isinstance(clause.value, dict) else None
