"""Rough tests of what a column holds, which the readers of files share."""

import collections
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Final, TypeAlias

Pairs: TypeAlias = Sequence[tuple[str, Any]]
"""Cells or answers, each after the text of its row."""

UNSPACED: Final = "\u0e00-\u0eff\u3040-\u9fff"
"""Thai, Lao, Japanese and Chinese, which put no spaces between words."""
_FIGURES: Final = re.compile(r"[\d\W]+(?:T[\d\W]+)?(?:Z|[AaPp][Mm])?")


def label_key(text: str) -> str:
    """Equal for "Late  fee." and "late fee"."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def are_mostly(truths: Sequence[bool]) -> bool:
    """Whether three quarters are true, so that the others are more likely slips than meant."""
    return any(truths) and 4 * sum(truths) >= 3 * len(truths)


def recur(values: Sequence[str], share: float = 0.5) -> bool:
    """Whether at least this share of the values come more than once."""
    counts = collections.Counter(map(label_key, values))
    return sum(count for count in counts.values() if count > 1) >= share * (len(values) or 1)


def are_labels(examples: Pairs) -> bool:
    """Whether the values are a closed set: they recur, and are not copied words, dates or times."""
    values = [value for _, value in examples]
    if not all(isinstance(value, str) for value in values) or not recur(values, 0.8):
        return False
    is_open = [
        padded_words(value) in padded_words(text) or bool(_FIGURES.fullmatch(value))
        for text, value in examples
    ]
    return 2 * sum(is_open) < len(values)


def split_list(cell: str) -> list[str]:
    parts = re.split(r"[;|\n]" if re.search(r"[;|\n]", cell) else ",", cell)
    return [part.strip() for part in parts if part.strip()]


def listed_labels(cells: Pairs) -> list[str]:
    """The labels of cells such as "price, delivery", or none if the cells are not such lists.

    The parts of a list also come in other cells, while those of one label with a comma do not.
    """
    lists = [split_list(cell) for cell in {cell for _, cell in cells}]
    counts = collections.Counter(part for each in lists for part in each)
    mingle = are_mostly([counts[part] > 1 for each in lists if each[1:] for part in each])
    parts = [(text, part) for text, cell in cells for part in split_list(cell)]
    return sorted(counts) if mingle and are_labels(parts) else []


def padded_words(text: str) -> str:
    """The lowercased words with a space around each, so that `in` matches only whole words.

    In scripts without spaces, each letter is a word.
    """
    words = re.findall(rf"[{UNSPACED}]|[^\W{UNSPACED}]+", text)
    return f" {' '.join(words).casefold()} "
