"""The words by which a text refers to earlier turns, or answers a question."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Final

from tokentrie.evidence import references
from tokentrie.evidence.cues import DETERMINERS, NEGATIONS, POLITE, switches_in, word_set
from tokentrie.evidence.names import digest, letters
from tokentrie.tasks.encoder.utterance import Utterance

_OPENING: Final = 3  # words
_ASKING: Final = word_set("is are does will how what which ist est")
_CALLING_OFF: Final = word_set("mind nevermind forget cancel vergiss annule")
_AROUND_PLACE: Final = POLITE | word_set("the in for of them zones car im haus")


class DiscourseCues:
    def __init__(
        self, text: Utterance, quoted: Collection[int], marks: Collection[str] = ()
    ) -> None:
        """`quoted` has the positions of values, and `marks` the digests of learned cue words."""
        self._text, self._marks = text, marks
        self.said = [*map(letters, text.words)]
        free = [at for at, word in enumerate(self.said) if word and at not in quoted]
        words = self.words = {self.said[at] for at in free}
        has_mark = bool(marks) and any(digest([word]) in marks for word in words)
        joiners = [
            at
            for at in free
            if at < _OPENING and (text.joins(at) or self.said[at] in references.NEXT)
        ]
        self.has_pronoun = has_mark or any(map(self.is_pronoun, free))
        self.has_also = has_mark or bool(words & references.LIKEWISE)
        self.has_there = bool(words & references.PLACES)
        self.has_verb = bool(words & references.VERBS)
        self.amends = bool(words & references.AMENDS)
        self.repeats = bool(words & references.REPEATS)
        self.refers = self.has_pronoun or self.has_there or self.amends or self.repeats
        self.continues = self.has_also or bool(joiners)
        self.is_linked = self.refers or self.continues
        self.verb_at = max(joiners, default=-1) + 1
        """Where its verb would stand, after any opening "and" or "now"."""
        self.content = self.content_among(free)
        """The positions of the words that could name a tool: no values and no stop words."""
        switches = [switches_in([self.said[at]]) for at in self.content]
        self.is_switch = bool(switches) and all(switches)
        """Whether its only content is a word such as "off"."""

    def _after(self, at: int) -> str:
        return self.said[at + 1] if at + 1 < len(self.said) else ""

    def is_pronoun(self, at: int) -> bool:
        """True for "it" and for the "that" of "turn that off", but not for "this lamp"."""
        word, after = self.said[at], self._after(at)
        if word not in references.DEMONSTRATIVES:
            return word in references.PRONOUNS and self._text.words[at + 1 : at + 2] != ["'"]
        is_last = not after or after in references.EMPTY or bool(switches_in([after]))
        return is_last or word in ("that", "those") or self._text.is_number(after)

    def content_among(self, among: Iterable[int]) -> list[int]:
        return [at for at in among if self._is_content(at)]

    def _is_content(self, at: int) -> bool:
        word, after = self.said[at], self._after(at)
        if word == "an":  # which is German for "on"
            return not after or after in references.EMPTY
        if word == "on":
            return after not in DETERMINERS or (at > 0 and self.said[at - 1] in references.VERBS)
        is_empty = not word or word in references.EMPTY or self._text.is_number(word)
        return not (is_empty or digest([word]) in self._marks)

    @property
    def agrees(self) -> bool:
        says_yes = not references.YES.isdisjoint(self.said) and references.NO.isdisjoint(self.said)
        return says_yes and _ASKING.isdisjoint(self.said[:1])

    @property
    def means_everywhere(self) -> bool:
        """True for "all of them" and "the whole car", but not for "that's all"."""
        rest = {*self.said} - _AROUND_PLACE - references.WHOLES - references.PLACE_FIELDS - {""}
        return bool(rest) and rest <= references.EVERYWHERE

    @property
    def denies(self) -> bool:
        """Whether it opens with a negation, as in "not Nori" and "don't book Nori"."""
        return not NEGATIONS.isdisjoint(self.said[:_OPENING])

    @property
    def declines(self) -> bool:
        """True for "never mind" and "no thanks", but not for a "no" with a correction."""
        words = [*filter(None, self.said)]
        if not _CALLING_OFF.isdisjoint(words[:_OPENING]):
            return True
        rest = {*words} - references.EMPTY - references.NO - {"don", "matter"}
        return not rest and not references.NO.isdisjoint(words)
