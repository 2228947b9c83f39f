"""Splits a text into plain words, and stems them."""

import re
from collections.abc import Iterable

from tokentrie.values.tokens import fold, split


def words_of(text: str) -> list[str]:
    """In lower case, and without accents or punctuation."""
    return [word for word in map(fold, split(text)[1::2]) if any(map(str.isalnum, word))]


def stem(word: str) -> str:
    """Equal for "set", "sets" and "setting", or "close" and "closed"."""
    short = re.sub(r"(?<=\w\w\w)(?:ing|ed|en|es|e|(?<!s)s)$", "", word)
    return short[:-1] if short[-2:-1] == short[-1:] and len(short) > 3 else short


def stems(words: Iterable[str]) -> frozenset[str]:
    return frozenset(map(stem, words))
