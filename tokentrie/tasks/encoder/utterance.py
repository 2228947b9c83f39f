"""A text with its words, and the states of some layers, word by word or pooled."""

from __future__ import annotations

import bisect
import datetime
import operator
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokentrie import values
from tokentrie.errors import InputError
from tokentrie.evidence.cues import is_joiner
from tokentrie.tasks.encoder._rows import pool
from tokentrie.tasks.encoder.figures import as_read, with_signs
from tokentrie.tasks.encoder.words import Floats, Stretch, find_words

MAX_WORDS: Final = 50_000
MAX_CHARACTERS: Final = 500_000

ENCODER: Final = "encoder"
MODEL: Final = "model"
OUTPUT: Final = -1
"""As a layer of an encoder. Any other is read between its attention and its feed-forward."""

Layers: TypeAlias = Mapping[str, Sequence[int]]
"""For the encoder and the model, those that are read."""
Layer: TypeAlias = tuple[str, int]

_START, _STOP = operator.itemgetter(0), operator.itemgetter(1)
_SPELLED_LETTERS: Final = 256


class Found(NamedTuple):
    """An expression, among a text's words."""

    expression: values.Expression
    words: Stretch
    """The words that a tagger marks for it."""
    parts: list[Stretch]
    """All that belong to it."""
    characters: Stretch

    @property
    def is_weak(self) -> bool:
        return self.expression.is_weak

    @property
    def is_money(self) -> bool:
        return self.expression.kind == "number" and self.parts != [self.words]


class Utterance:
    """A text with its words, their expressions and, once it is read, their states.

    `states` has a row for each word, and one each for what comes before and after them.
    """

    tokens: NDArray[np.int32]
    """Once it is read, the range of each row's tokens."""

    kinds: Collection[str] = ()
    """The kinds of expression that its task reads."""
    turns: Sequence[Stretch] = ()
    """The words of each, if it has several turns of a conversation."""
    page: Any = None
    """Its layout, once a ranker has asked for that."""
    body: Utterance | None = None
    """For classifiers, a document without its header and its footer, and read by itself."""
    _kinds_by_word: dict[int, str] | None = None

    def __init__(
        self,
        string: str,
        language: values.Language = "en",
        now: datetime.datetime | None = None,
        places: list[Stretch] | None = None,
    ) -> None:
        """With `places`, it has only those words of the string."""
        self.language, self.now = language, now or datetime.datetime.now()
        self._expressions: dict[str, list[Found]] = {}
        if len(string) > MAX_CHARACTERS:
            raise InputError(f"a task reads at most {MAX_CHARACTERS} characters")
        self.string, self.is_excerpt = string, bool(places)
        self.places = places or find_words(string, MAX_WORDS + 1)
        if len(self.places) > MAX_WORDS:
            raise InputError(f"a task reads at most {MAX_WORDS} words and punctuation marks")
        self.words = [string[start:stop] for start, stop in self.places]
        if not string.isascii() or len(string) > _SPELLED_LETTERS:
            self.words = [unicodedata.normalize("NFC", w[:_SPELLED_LETTERS]) for w in self.words]
        self.whole: Stretch = (0, len(self.words))
        self.states: dict[Layer, NDArray[Any]] = {}
        self.sizes: dict[str, Floats] = {}
        """The tokens in each row. One that several words have is shared out among them."""
        self._pooled: dict[Layer, Floats] = {}

    def part(self, places: list[Stretch]) -> Utterance:
        return Utterance(self.string, self.language, self.now, places)

    def like(self, string: str) -> Utterance:
        """Another text, in the same setting."""
        other = Utterance(string, self.language, self.now)
        other.kinds = self.kinds
        return other

    def joins(self, at: int) -> bool:
        """Whether that word is one like "and"."""
        return is_joiner(self.words[at], getattr(self.language, "language", "")[:2])

    def is_number(self, word: str) -> bool:
        return word.isdecimal() or values.is_number_word(word, self.language)

    def expressions(self, kind: str, *others: str) -> list[Found]:
        """Those of one kind. The `others` are found in the same pass, for later calls."""
        if kind not in self._expressions:
            wanted: Any = {kind, *others, *self.kinds} - self._expressions.keys()
            found: dict[str, list[Found]] = {each: [] for each in wanted}
            string = as_read(self.string)
            for each in values.find(string, wanted, self.language, self.now, unreadable=True):
                found[each.kind] += self._among_words(each)
            self._expressions |= found
        return self._expressions[kind]

    def kinds_by_word(self) -> dict[int, str]:
        """For each word, the kinds of the sure expressions that it is in, joined by spaces."""
        if self._kinds_by_word is None:
            kinds = self._kinds_by_word = dict[int, str]()
            for found in (each for kind in sorted(self.kinds) for each in self.expressions(kind)):
                kind, is_weak = found.expression.kind + " money" * found.is_money, found.is_weak
                for at in (at for part in found.parts for at in range(*part) if not is_weak):
                    kinds[at] = f"{kinds.get(at, '')} {kind}"
        return self._kinds_by_word

    def words_at(self, characters: Stretch) -> Stretch:
        """Those that have any of these characters."""
        first = bisect.bisect_right(self.places, characters[0], key=_STOP)
        return first, bisect.bisect_left(self.places, characters[1], first, key=_START)

    def _among_words(self, expression: values.Expression) -> list[Found]:
        whole = characters = expression.start, expression.stop
        parts = [self.words_at(whole)]
        marked = parts[0]
        if expression.kind == "number":  # without its currency, unless that follows the sign
            expression = with_signs(expression, self.string)
            start, stop = expression.parts[0]
            characters = min(start, whole[0]) if expression.value < 0 else start, stop
            marked = self.words_at(characters)
        elif len(expression.parts) > 1:
            apart = [*map(self.words_at, expression.parts)]
            if apart[1][0] - apart[0][1] > 1:  # other values may lie between
                parts, marked = apart, apart[1]
        return [Found(expression, marked, parts, characters)] if marked[0] < marked[1] else []

    def characters(self, words: Stretch) -> Stretch:
        return self.places[words[0]][0], self.places[words[1] - 1][1]

    def quote(self, words: Stretch) -> str:
        return self.string[slice(*self.characters(words))]

    def word_states(self, layers: Layers, words: slice) -> Floats:
        states = [self.states[s, n][1:-1][words] for s, each in layers.items() for n in each]
        return np.concatenate(states, 1, dtype=np.float32)

    def shrink(self, *, keeps_words: bool) -> None:
        """Frees memory. Without its words, only the whole text can be pooled afterwards."""
        for key in self.states:
            self.pool(key, self.whole)
        kept = self.states.items() if keeps_words else ()
        self.states = {key: rows.astype(np.float16, copy=False) for key, rows in kept}

    def forget_states(self) -> None:
        self.states, self._pooled, self.page, self.body = {}, {}, None, None

    def pool(self, key: Layer, words: Stretch, skipped: Collection[int] = ()) -> Floats:
        """Three rows: the mean, the highest and the lowest values."""
        is_whole = words == self.whole and not skipped
        if is_whole and key in self._pooled:
            return self._pooled[key]
        states, sizes = self.states[key], self.sizes[key[0]]
        first, stop = words[0] and words[0] + 1, words[1] + 1 + (words[1] == self.whole[1])
        rows = range(first, stop)
        if skipped or states.dtype != np.float32 or not rows:
            kept = [row for row in rows if row - 1 not in skipped] or [0]
            states, sizes, rows = states[kept].astype(np.float32), sizes[kept], range(len(kept))
        pooled = pool(states, sizes, rows[0], rows[-1] + 1)
        if is_whole:
            self._pooled[key] = pooled
        return pooled
