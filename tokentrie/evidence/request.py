"""What the user's message says, for checking a prompted call. Each fact is found on demand."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Final

from tokentrie import values
from tokentrie.cache import DiskCache
from tokentrie.evidence import cues
from tokentrie.evidence.cues import DANGLING, DETERMINERS, FILLERS, JOINERS, word_set
from tokentrie.evidence.homonyms import is_common_noun
from tokentrie.evidence.mentions import Mentions
from tokentrie.evidence.names import Names
from tokentrie.evidence.phrasings import pattern
from tokentrie.evidence.purposes import ProposedCall, Purpose
from tokentrie.evidence.references import EVERYWHERE, PEOPLE, WHOLES
from tokentrie.evidence.words import stem, stems, words_of
from tokentrie.values.tokens import fold, split

LONGEST_REQUEST: Final = 300  # characters

_ONE_CLAUSE: Final = re.compile(r"[^,;:.!?\n]{1,80}[.!]?")
_CONTRACTION: Final = re.compile(r"(?i)['\u2019](?:d|t|ll|re|ve|m|s)\b(?!['\u2019])")
"""The "d" of "I'd" and the "s" of "it's" would count as French words."""
_PLAIN: Final = DETERMINERS | word_set(
    "turn switch set put make please can could would you me now for to hey ok okay just thanks "
    "bitte mal mach"
)
"""Words that imply no value."""
_INSIDE: Final = word_set("in dans en")
_EVERYWHERE: Final = EVERYWHERE | WHOLES | {"room", "meantime"}
"""After "in the", these name no particular place."""


class Request:
    def __init__(self, text: str, language: str | None, disk: DiskCache | None) -> None:
        self.text, self._given, self._disk = text, language, disk

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """Those that the text may be in. A short text fits several."""
        from tokentrie.values.languages import likely_languages

        if self._given or not self.text:
            return (re.split("[-_]", self._given or "en")[0].lower(),)
        likely = likely_languages([_CONTRACTION.sub(" be", self.text)])
        # English comes last if it is only a fallback.
        return tuple(likely if likely[0] == "en" else likely[:-1])

    @cached_property
    def lexicons(self) -> list[values.Lexicon]:
        tags = [self._given] if self._given else dict.fromkeys([*self.languages, "en"])
        return [values.Lexicon.of(tag, self._disk) for tag in tags]

    def language(self, purpose: Purpose, description: str) -> str:
        """Empty if unclear. A request that uses a tool's words is in that tool's language."""
        tags = self.languages
        if len(tags) > 1 and purpose.shares_word(self._words):
            tags = (values.guess_language([description]),)
        is_english = self._given or values.guess_language([self.text]) == "en"
        return tags[0] if len(tags) == 1 and (tags[0] != "en" or is_english) else ""

    @property
    def is_single_command(self) -> bool:
        """Whether it is one short clause, so that a reply to it is about all of its calls."""
        if not (_ONE_CLAUSE.fullmatch(self.text.strip()) and JOINERS.isdisjoint(self._words)):
            return False
        return not pattern("idiom", self.languages).search(" ".join(self._words))

    @cached_property
    def _words(self) -> list[str]:
        """Empty for a long text, which the checks that go by single words leave alone."""
        return words_of(self.text) if len(self.text) <= LONGEST_REQUEST else []

    @cached_property
    def numbers(self) -> set[float]:
        return Mentions([self.text], self.lexicons).numbers if self._words else set()

    @cached_property
    def seconds(self) -> set[float]:
        """The durations that it names."""
        found = values.find(self.text, "duration", self.lexicons) if self._words else []
        return {each.value.total_seconds() for each in found if not each.is_weak}

    @cached_property
    def is_cut_short(self) -> bool:
        """Whether it breaks off, as "unlock the" and "set it to, um" do."""
        words = [word for word in self._words if word not in FILLERS]
        return "?" not in self.text and cues.is_cut_short(words, (0, len(words)))

    def trails_off_with(self, value: str) -> bool:
        """Whether a value only copies the end of a request that was cut short."""
        words = words_of(value)
        fillers = FILLERS | DANGLING if self.is_cut_short else FILLERS
        return value.islower() and len(value) > 1 and bool(words) and fillers >= {*words}

    def shares_word(self, value: object) -> bool:
        return isinstance(value, str) and not {*self._words}.isdisjoint({*words_of(value)} - _PLAIN)

    def is_bare(self, call: ProposedCall) -> bool:
        """Whether the call explains every word, so that none can stand for one more value."""
        return not _PLAIN.issuperset(self._words) and not self._unexplained(call)

    def names_something_else(self, call: ProposedCall) -> bool:
        """Whether it names a thing that the call lacks, such as "the garden"."""
        return any(self._word(at - 1) in DETERMINERS for at in self._unexplained(call))

    def names_other_place(self, call: ProposedCall) -> bool:
        """Whether it names a place that the call lacks, such as "in the loo"."""
        return any(
            self._word(at - 2) in _INSIDE and self._word(at - 1) in DETERMINERS
            for at in self._unexplained(call)
            if self._word(at) not in _EVERYWHERE
        )

    def _word(self, at: int) -> str:
        return self._words[at] if at >= 0 else ""

    def _unexplained(self, call: ProposedCall) -> list[int]:
        """The positions of the words that neither the tool nor the arguments account for."""
        texts = (each for each in [*call.values, *call.texts] if isinstance(each, str))
        known = call.purpose.words | stems(word for text in texts for word in words_of(text))
        if any(isinstance(each, bool) for each in call.values):
            known |= {"on", "off"}
        words = enumerate(self._words)
        return [at for at, word in words if word not in _PLAIN and stem(word) not in known]

    @cached_property
    def _tokens(self) -> list[str]:
        """Unlike `_words`, with the punctuation and at any length."""
        return [*map(fold, split(self.text)[1::2])]

    def excluded(self, names: Sequence[str]) -> set[str]:
        """Those of a field's values that are named only to be ruled out or corrected."""
        found = Names(names).find(self._tokens, 0, len(self._tokens))
        out = cues.ruled_out(self._tokens, found, 0)
        return {found[span] for span in out} - {found[span] for span in found.keys() - out}

    def uses_as_noun(self, name: str) -> bool:
        """Whether it has a person's first name only as an ordinary noun, as in "pay the bill"."""
        if not self._words or "en" not in self.languages or not PEOPLE.isdisjoint(self._words):
            return False  # "him" may stand for that person
        words = split(self.text)[1::2]
        found = Names([name, *name.split()[:1]]).find(words, 0, len(words))
        return bool(found) and all(is_common_noun(words, span, name) for span in found)

    def names_one_of(self, constants: Sequence[Any]) -> bool:
        """False if the request has an "and", since the name may then be another call's."""
        words = self._words
        return JOINERS.isdisjoint(words) and bool(Names(constants).find(words, 0, len(words)))
