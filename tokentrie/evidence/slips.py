"""Phonetic matching: finds the words of names that a misspelt or misheard word may stand for.

Speech-to-text keeps a name's sound and guesses its spelling. Another consonant or another last
vowel makes another name, as with Maria, Marta and Mario.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

_SAME_SOUNDS: Final = (
    ("\u00f8", "o"),
    ("\u00e6", "a"),
    ("\u0142", "l"),
    ("ph|v", "f"),
    ("sch", "sh"),
    ("tch", "ch"),
    ("g(?=[eiy])", "j"),
    ("c(?=[eiy])|z", "s"),
    ("ch(?=[lr])|ck|c(?!h)|q", "k"),
    ("x", "ks"),
    ("dt", "t"),
    ("^kn", "n"),
    ("^wr", "r"),
    ("gu(?=[aei])", "g"),
    ("igh", "ia"),
    (r"(?<=[^aeiou\n])a([^aeiou\n])e$", r"ai\1"),
    (r"(?<=[^aeiou\n])([io])([^aeiou\n])e$", r"\1a\2"),
    ("([aou])e(?=.)", r"\1"),
    (r"(?<=.)gh|(?<=[^cs\n])h", ""),
    ("(?<=nn)e$", ""),
    ("[ae][iy](?=.)", "ai"),
    ("ee|ea|ie|ey|y", "i"),
    (r"([a-z])\1", r"\1"),
)
_VOWEL, _CONSONANT = re.compile("[aeiou]"), re.compile("[^aeiou]")
_SHORTEST: Final = 3  # letters
_SHORTEST_WITH_ANOTHER_VOWEL: Final = 6


def _sounds(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each one's consonants, and the vowels around those. All are respelt at once, for speed."""
    lines = "\n".join(words)
    for spelling, sound in _SAME_SOUNDS:
        lines = re.sub(spelling, sound, lines, flags=re.MULTILINE)
    for word in lines.split("\n")[: len(words)]:
        yield _VOWEL.sub("", word), _CONSONANT.split(word)


@functools.lru_cache(1 << 12)
def _sound(word: str) -> tuple[str, list[str]]:
    return next(_sounds([word]))


class Slips:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = set(words)
        self._by_consonants: dict[str, list[tuple[str, list[str]]]] = {}
        spoken = [each for each in self.words if len(each) >= _SHORTEST and each.isalpha()]
        for word, (consonants, vowels) in zip(spoken, _sounds(spoken), strict=True):
            self._by_consonants.setdefault(consonants, []).append((word, vowels))

    def meant(self, word: str) -> list[str]:
        """The words that sound like it, unless it is itself listed. All are given as `letters`."""
        if word in self.words or len(word) < _SHORTEST:
            return []
        consonants, own = _sound(word)
        alike = self._by_consonants.get(consonants, ())
        return [each for each, vowels in alike if vowels == own] or [
            each
            for each, vowels in alike
            if min(len(each), len(word)) >= _SHORTEST_WITH_ANOTHER_VOWEL
            and (vowels[0], vowels[-1]) == (own[0], own[-1])
            and sum(map(str.__ne__, vowels, own)) == 1
        ]
