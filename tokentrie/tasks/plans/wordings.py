"""How the examples word a field's constants, and which words stand around them.

People say "lounge" for `living_room`, and "mute" for 0. A value that a text neither names nor
words as an example did is not guessed at, if the examples show the field to be one that is said.
Words are known by their digests, since a task's file holds no text of its examples.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

from tokentrie.evidence.cues import (
    CORRECTIONS,
    DETERMINERS,
    EXCLUSIONS,
    JOINERS,
    POLITE,
    PREPOSITIONS,
    are_coordinated,
)
from tokentrie.evidence.homonyms import is_common_noun
from tokentrie.evidence.names import AMBIGUOUS, Names, digest, letters
from tokentrie.evidence.references import EMPTY
from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.namelists import SHORTEST_PART, NameList

_LONGEST_ALIAS: Final = 3  # words
_SURE_USES: Final = 3
_SENTENCE_GRAMS: Final = 5
_SELDOM_NAMED: Final = 0.75  # of a field's examples, the share that lack their value's name
_LONGEST_COMPOUND: Final = 40


@dataclass(slots=True)
class Wordings:
    aliases: dict[str, Any]
    """The constant for which each other wording stands."""
    contexts: list[str]
    """The words that stand before and after the values."""
    known: list[str]
    """Words that recur in the examples outside their values, and so are no unknown value."""
    is_said: bool
    """Whether a text that has none of its wordings gives it no value."""
    is_optional: bool = False


def _beside(words: Sequence[str], at: int, clause: Stretch) -> str:
    if not (clause[0] <= at < clause[1]) or (word := letters(words[at])) in JOINERS:
        return ""
    return "0" if word.isdecimal() else word


def _contexts(words: Sequence[str], span: Stretch, clause: Stretch) -> tuple[str, str, str]:
    """The word before a span, the word after it, and enough to tell its place."""
    before, left = (_beside(words, span[0] - step, clause) for step in (2, 1))
    right = _beside(words, span[1], clause)
    return digest([left, "l"]), digest([right, "r"]), digest([before * (not right), left, right])


def _is_content(word: str) -> bool:
    return bool(word := letters(word)) and word not in DETERMINERS and word not in JOINERS


def content_keys(words: Iterable[str]) -> set[str]:
    return {digest([word]) for word in map(letters, words) if word.isalpha() and word not in EMPTY}


def _grams(words: Sequence[str], clause: Stretch) -> Iterator[Stretch]:
    for start in range(*clause):
        for stop in range(start + 1, min(start + _LONGEST_ALIAS, clause[1]) + 1):
            if _is_content(words[start]) and _is_content(words[stop - 1]):
                yield start, stop


class NameFinder:
    """Finds a field's constants in texts, and other words in their place."""

    def __init__(self, listed: NameList, wordings: Wordings) -> None:
        self.listed, self.wordings = listed, wordings
        self._contexts, self._known = set(wordings.contexts), set(wordings.known)

    def find(self, text: Utterance, clause: Stretch) -> dict[Stretch, Any]:
        words, found = text.words, self.listed.find(text, clause, self._is_known)
        covered = {at for span in found for at in range(*span)}
        for span in sorted(self._aliased(words, clause), key=lambda each: each[0] - each[1]):
            # A longer wording counts before the names in it, but a listed name keeps its words.
            inside = [each for each in found if span[0] <= each[0] and each[1] <= span[1]]
            own = {at for each in inside for at in range(*each)}
            if span not in found and covered.intersection(range(*span)) == own:
                found = {each: found[each] for each in found if each not in inside}
                found[span] = self.wordings.aliases[digest(words[slice(*span)])]
                covered.update(range(*span))
        for at in (at for at in range(*clause) if at not in covered):
            if (value := self._in_word(words, at, clause)) is not None:
                found[at, at + 1] = value
        return {s: found[s] for s in sorted(found) if not self.is_noun(words, s, found[s])}

    def is_noun(self, words: Sequence[str], span: Stretch, name: Any) -> bool:
        """Whether it is "the bill" and not Bill. Not in a field whose values take an article."""
        if not (self._contexts and is_common_noun(words, span, name)):
            return False
        return self._contexts.isdisjoint(digest([article, "l"]) for article in ("the", "a"))

    def _aliased(self, words: Sequence[str], clause: Stretch) -> list[Stretch]:
        aliases = self.wordings.aliases
        return (
            [s for s in _grams(words, clause) if digest(words[s[0] : s[1]]) in aliases]
            if aliases
            else []
        )

    def _in_word(self, words: Sequence[str], at: int, clause: Stretch) -> Any:
        """As "hood" for `cooker_hood` where the examples have it, or a compound's first part."""
        word, names = letters(words[at]), self.listed.names
        if (whole := self.listed.parts.get(word)) is not None:
            left, right, _ = (
                each in self._contexts for each in _contexts(words, (at, at + 1), clause)
            )
            after = letters(words[at + 1]) if at + 1 < clause[1] else ""
            if word in self.listed.firsts and not self._is_known(word):  # as a first name is
                is_alone = not after or not self._is_strange(words, at + 1, ())
                return whole if left and (is_alone or right) else None
            fits = after and left and (right or after in JOINERS)
            return whole if fits and whole is not AMBIGUOUS else None
        may_be_compound = len(word) < _LONGEST_COMPOUND and names.may_begin(word[:3])
        for cut in range(len(word) - SHORTEST_PART, 2, -1) if may_be_compound else ():
            if self._is_known(word[cut:]):
                for first in word[:cut], word[: cut - 1]:  # a letter may link the two
                    if found := names.find([first], 0, 1):
                        return found[0, 1]
        return None

    def is_loose(self, words: Sequence[str], span: Stretch) -> bool:
        """Whether a name that it found is worded otherwise than the list has it."""
        return span not in self.listed.names.find(words, *span)

    def _is_known(self, word: str) -> bool:
        return digest([word]) in self._known

    def _is_strange(self, words: Sequence[str], at: int, explained: Collection[int]) -> bool:
        word = words[at]
        return at not in explained and _is_content(word) and not self._is_known(word)

    def is_qualified(
        self, words: Sequence[str], span: Stretch, clause: Stretch, explained: Collection[int]
    ) -> bool:
        """The guest bedroom is not the bedroom, nor is Anna's landlord Anna."""
        after = span[1] + 2 * (
            _beside(words, span[1] + 1, clause) == "s" and not letters(words[span[1]])
        )
        is_owner = (
            after - 2 > span[0]
            and letters(words[after - 1]) == "s"
            and not letters(words[after - 2])
        )
        # A name in a script without spaces may be the start of a longer one.
        runs_on = after + 1 == clause[1] and len(words[after]) == 1 and not words[after].isascii()
        if (
            (is_owner or runs_on)
            and after < clause[1]
            and self._is_strange(words, after, explained)
        ):
            return True
        return (
            _beside(words, span[0] - 2, clause) in DETERMINERS
            and span[1] == span[0] + 1  # a longer name leaves no doubt
            and self._is_strange(words, span[0] - 1, explained)
            and _contexts(words, span, clause)[0] not in self._contexts
        )

    def is_in_place(self, words: Sequence[str], span: Stretch, clause: Stretch) -> bool:
        left, right, _ = (each in self._contexts for each in _contexts(words, span, clause))
        return left or (right and bool(_beside(words, span[1], clause)))

    def is_adrift(self, words: Sequence[str], span: Stretch, clause: Stretch) -> bool:
        """Whether a name is only a passing word, as in "switch it off" or "put the door back"."""
        if span[1] > span[0] + 1 or self.is_in_place(words, span, clause):
            return False
        is_plural = letters(words[span[0]]) not in self.listed.slips.words
        if self._is_known(words[span[0]]) or (
            is_plural
            and _beside(words, span[0] - 1, clause) in DETERMINERS
            and not self.is_loose(words, span)
        ):
            return True
        return _beside(words, span[0] - 1, clause) not in PREPOSITIONS and any(
            letters(words[at - 1]) in DETERMINERS and digest([words[at], "r"]) in self._contexts
            for at in range(clause[0] + 1, clause[1])
            if len(words[at]) >= SHORTEST_PART
        )

    def lists_stranger(self, text: Utterance, clause: Stretch, explained: Collection[int]) -> bool:
        """Whether an unknown word is listed with a known name, as in "ham and pineapple"."""
        words = text.words
        return any(
            self._is_strange(words, at, explained)
            and letters(words[at]) not in POLITE | CORRECTIONS | EXCLUSIONS
            and are_coordinated(words, span, (at, at + 1))
            for span in self.find(text, clause)
            for at in range(span[1] + 1, min(span[1] + 4, clause[1]))
        )

    def has_stranger(
        self, words: Sequence[str], clause: Stretch, explained: Collection[int], *, surely: bool
    ) -> bool:
        """Whether unknown words stand where a value does."""
        for span in _grams(words, clause):
            if not self._is_strange(words, span[0], explained):
                continue
            left, right, both = (each in self._contexts for each in _contexts(words, span, clause))
            if _beside(words, span[0] - 1, clause) and (both if surely else left):
                return True
            # "Hallway blinds", where the examples have "office blinds"
            thing = _beside(words, span[1], clause)
            if (
                right
                and span[1] == span[0] + 1
                and len(thing) > SHORTEST_PART
                and thing not in POLITE
            ):
                return True
        return False


def learn_wordings(
    samples: Sequence[Sample],
    listed: NameList,
    others: Sequence[Sample],
    least_coverage: float,
) -> Wordings:
    """Each of `samples` has a value of the field, and each of `others` a set of all its values.

    The field is said if this share of its values would be found without their own examples.
    """
    counts = collections.Counter(key for each in others for key in _frame_words(each))
    known = sorted(key for key, count in counts.items() if count > 1)
    namer, contexts, unnamed = NameFinder(listed, Wordings({}, [], known, False)), set[str](), []
    for sample in samples:
        checkpoint()
        found = namer.find(sample.text, sample.words)
        spans = [span for span, value in found.items() if value == sample.value]
        contexts.update(*(_contexts(sample.text.words, span, sample.words) for span in spans))
        unnamed += [] if spans else [sample]
    uses, aliases, lone = _own_grams(unnamed, others), {}, 0

    def most(sample: Sample) -> int:
        return max((uses[sample.value, key] for _, key in _keyed_grams(sample)), default=0)

    # Wordings that recur come first, and show where the others stand.
    for sample in sorted(unnamed, key=most, reverse=True):
        ranked = []
        for span, key in _keyed_grams(sample):
            if count := uses[sample.value, key]:
                around = _contexts(sample.text.words, span, sample.words)
                fit = sum(each in contexts for each in around)
                rank = (count, span[0] - span[1]) if count >= _SURE_USES else (count, 0)
                ranked.append((rank, fit, count, span[0] - span[1], key, around))
        _, fit, count, _, key, around = max(ranked, default=((0, 0), 0, 0, 0, "", ("", "", "")))
        if count > 1 or (fit and listed.names.spellings):  # one use counts only in the usual place
            aliases[key] = sample.value
            contexts.update(around if count > 1 else ())
        # Where a whole sentence recurs, no one of its words stands for the value.
        is_sentence = sum(each[2] == count for each in ranked) >= _SENTENCE_GRAMS
        lone += count < 2 or (is_sentence and len(unnamed) > _SELDOM_NAMED * len(samples))
    return Wordings(aliases, sorted(contexts), known, lone <= (1 - least_coverage) * len(samples))


def _frame_words(sample: Sample) -> set[str]:
    """The digests of the sample's words that are no part of any of its values."""
    quoted = [
        value for value in sample.value if str(value).casefold() in sample.text.string.casefold()
    ]
    values = {digest([word]) for value in quoted for word in Names.words_of(str(value))}
    return {digest([word]) for word in sample.text.words[slice(*sample.words)]} - values


def _keyed_grams(sample: Sample) -> Iterator[tuple[Stretch, str]]:
    words = sample.text.words
    return ((span, digest(words[slice(*span)])) for span in _grams(words, sample.words))


def _own_grams(
    samples: Sequence[Sample], others: Sequence[Sample]
) -> collections.Counter[tuple[Any, str]]:
    """How many samples have a value and some words that no example has without that value."""
    uses = collections.Counter(
        (sample.value, key) for sample in samples for key in {k for _, k in _keyed_grams(sample)}
    )
    claimed = collections.defaultdict(list)
    for value, key in uses:
        claimed[key].append(value)
    fields = {each.value for each in samples}
    for sample in others if samples else ():
        checkpoint()
        for _, key in _keyed_grams(sample):
            for value in claimed.get(key, ()):
                # Words that often stand for a value may mean something else to another tool.
                is_rival = uses[value, key] < _SURE_USES or not fields.isdisjoint(sample.value)
                if value not in sample.value and is_rival:
                    del uses[value, key]
    return uses
