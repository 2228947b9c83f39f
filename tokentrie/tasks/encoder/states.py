"""Reads texts, and gives their words states."""

from __future__ import annotations

import contextvars
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder._rows import align, word_states
from tokentrie.tasks.encoder.utterance import Layers, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch

T = TypeVar("T")
Tokens: TypeAlias = NDArray[np.int32]

_WORD_TOKENS: Final = 16
_SHARED_PASS_TOKENS: Final = 128  # more would not stay in the nearest caches
_GROUP_WORDS: Final = 160  # that one thread takes at a time


class Reader(Protocol):
    """An encoder or a language model."""

    name: str
    opening: list[int]
    closing: list[int]
    depth: int
    last_layer: int
    most_tokens: int
    most_texts: int
    is_reentrant: bool

    @property
    def kernels(self) -> tuple[str, ...]: ...

    def tokenize(self, text: str) -> Tokens | None:
        """Each token's id, start and stop. None if it cannot tell the places."""

    def spell(self, word: str) -> list[int]:
        """The tokens of a word alone, with the space before it."""

    def read(self, texts: Sequence[Tokens], layers: Sequence[int], threads: int) -> Floats:
        """One pass. Returns layers by tokens by width, each state of length 1."""


class _Window(NamedTuple):
    """Tokens that are read together. A text that is too long for a pass has several."""

    text: Utterance
    ids: Tokens
    ranges: Tokens
    """Of each row's tokens."""
    first: int
    """The row of the text that the window's first one stands for."""
    kept: slice | None
    """The rows that no other window sees better. None if it is the only one."""


class Reading(NamedTuple):
    """Which states a task takes, and from where."""

    readers: Mapping[str, Reader]
    layers: Layers
    word_by_word: bool = False
    """Whether each word is tokenized alone."""

    def read(self, texts: Sequence[Utterance], threads: int) -> int:
        """Fills in the texts' states, and returns the passes that it took."""
        passes = 0
        for source, layers in self.layers.items():
            reader = self.readers[source]
            windows = (each for text in texts for each in _windows(text, reader, self.word_by_word))
            for batch in _passes(windows, reader):
                checkpoint()
                states, at = reader.read([window.ids for window in batch], layers, threads), 0
                for window in batch:
                    _keep(window, source, layers, *word_states(states, at, window.ranges))
                    at += len(window.ids)
                passes += 1
        return passes

    def read_all(
        self,
        texts: Sequence[Utterance],
        threads: int,
        tick: Callable[[int], object] = lambda count: None,
    ) -> None:
        """As `read`, for many. `tick` is told how many more are done."""

        def read(group: list[Utterance], threads: int) -> int:
            self.read(group, threads)
            return len(group)

        for count in self.in_groups(texts, threads, read):
            tick(count)

    def in_groups(
        self, texts: Sequence[Utterance], threads: int, work: Callable[[list[Utterance], int], T]
    ) -> Iterator[T]:
        """Has `work` take a few texts at a time, in order, and tells it the threads that it has.

        With a group for each thread none waits for another, and Python runs beside their passes.
        """
        groups: list[list[Utterance]] = []
        room = 0
        for text in texts:
            if room <= 0:
                groups.append([])
                room = _GROUP_WORDS
            groups[-1].append(text)
            room -= len(text.words) + 2
        is_reentrant = all(reader.is_reentrant for reader in self.readers.values())
        if not is_reentrant or not 2 <= threads <= len(groups) / 2:
            yield from (work(group, threads) for group in groups)
            return
        from concurrent.futures import ThreadPoolExecutor

        context = contextvars.copy_context()  # which holds what can stop the call
        with ThreadPoolExecutor(threads, "tokentrie-reader") as pool:
            yield from pool.map(lambda group: context.copy().run(work, group, 1), groups)


def _keep(window: _Window, source: str, layers: Sequence[int], rows: Floats, sizes: Floats) -> None:
    text, _, _, first, kept = window
    if kept is None:
        text.sizes[source] = sizes
        for at, layer in enumerate(layers):
            text.states[source, layer] = rows[at]
        return
    if not kept.start:
        text.sizes[source] = np.empty(len(text.tokens), np.float32)
        for layer in layers:
            text.states[source, layer] = np.empty((len(text.tokens), rows.shape[2]), np.float32)
    own = slice(first + kept.start, first + kept.stop)
    text.sizes[source][own] = sizes[kept]
    for layer, means in zip(layers, rows, strict=True):
        text.states[source, layer][own] = means[kept]


def _spaced_words(text: Utterance) -> Iterator[str]:
    """Each after what stands for the gap before it."""
    end = -1
    for start, stop in text.places:
        is_new_line = end >= 0 and "\n" in text.string[end:start]
        yield ("\n" if is_new_line else "" if start == end else " ") + text.string[start:stop]
        end = stop


def _tokenized(text: Utterance, reader: Reader, word_by_word: bool) -> tuple[Tokens, list[Stretch]]:
    """The tokens and the words, by their places in one string."""
    string, places = text.string, text.places
    if text.is_excerpt or not unicodedata.is_normalized("NFC", string):
        words = [unicodedata.normalize("NFC", word) for word in _spaced_words(text)]
        string, stops = "".join(words), np.cumsum([*map(len, words)]).tolist()
        places = [(at - len(word.lstrip()), at) for word, at in zip(words, stops, strict=True)]
    if not word_by_word and (tokens := reader.tokenize(string)) is not None:
        return tokens, places
    alone = [
        (token, at, at + 1)
        for at, word in enumerate(_spaced_words(text))
        for token in reader.spell(unicodedata.normalize("NFC", word[:256])) or reader.closing
    ]
    return np.array(alone, np.int32).reshape(-1, 3), [(at, at + 1) for at in range(len(places))]


def _windows(text: Utterance, reader: Reader, word_by_word: bool) -> Iterator[_Window]:
    opening, closing = reader.opening, reader.closing
    ids, text.tokens = align(
        *_tokenized(text, reader, word_by_word), opening, closing, _WORD_TOKENS
    )
    if len(ids) <= reader.most_tokens:
        yield _Window(text, ids, text.tokens, 0, None)
        return
    room, (starts, stops) = reader.most_tokens - len(opening) - len(closing), text.tokens[1:-1].T
    starts, stops, done = starts.copy(), stops.copy(), 0  # or each search would copy them
    while done < len(starts):
        first = int(starts.searchsorted(np.int32(starts[done] - room // 8)))
        last = max(int(stops.searchsorted(np.int32(starts[first] + room), "right")), done + 1)
        stop = max(done + 1, int(starts.searchsorted(np.int32(stops[last - 1] - room // 8))))
        stop = last if last == len(starts) else min(stop, last)
        inside = ids[starts[first] : stops[last - 1]][:room]
        own = np.concatenate([ids[: len(opening)], inside, ids[-len(closing) :]])
        ranges = text.tokens[first : last + 2] - np.int32(starts[first] - len(opening))
        ranges = ranges.clip(None, np.array([len(own) - 1, len(own)], np.int32))
        ranges[0], ranges[-1] = text.tokens[0], (len(own) - len(closing), len(own))
        kept = slice(done and done - first + 1, stop - first + 1 + (stop == len(starts)))
        yield _Window(text, own, ranges, first, kept)
        done = stop


def _passes(windows: Iterator[_Window], reader: Reader) -> Iterator[list[_Window]]:
    batch: list[_Window] = []
    room = most = min(reader.most_tokens, _SHARED_PASS_TOKENS)
    for window in windows:
        if batch and (len(window.ids) > room or len(batch) == reader.most_texts):
            yield batch
            batch, room = [], most
        batch.append(window)
        room -= len(window.ids)
    if batch:
        yield batch
