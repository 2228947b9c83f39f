"""What a ranker sees of a document: its words, and how they lie in lines, cells and columns.

Saved tasks hold weights for these very features, so any change here needs a new file format.
"""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Iterable
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokentrie.tasks.documents.arithmetic import Figure, Standing, standings
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.heads._scores import hashed, outline
from tokentrie.tasks.heads.fitting import Integers

BUCKETS: Final = 4096
"""Of a word's hashed features."""
MASKED: Final = 1023
"""The bucket of a word that is hidden. Those of words come after it."""
SHAPES: Final = 1024

Flags: TypeAlias = NDArray[np.bool_]

_TOUCHING, _SPACE, _CELL, _LINE, _PARAGRAPH = range(5)  # what may part two words
_KINDS: Final = ("number", "time", "date")
_FAR: Final = 14  # words, past which a long line has no more to say of a value
_NEIGHBOURS: Final = (8, 20)  # words on each side, by which a place is familiar
_FAMILIAR: Final = 0.6  # the share of usual words from which a line is like the examples'
_CONNECTORS: Final = frozenset(".,:/-'")


class Spans(NamedTuple):
    starts: Integers
    stops: Integers


class Core(NamedTuple):
    """The part of a document from its first familiar line to its last."""

    above: int
    below: int
    """The numbers of words outside it."""
    usual: int
    """The number of different usual words in it."""


class Template(NamedTuple):
    """What the example documents have in common. All rankers of a task have the same."""

    usual_words: bytes
    """For each bucket, whether several examples have a word in it."""
    core: Core
    """The widest margins of any example, and the fewest usual words of a whole document."""

    @property
    def is_usual(self) -> Flags:
        return np.frombuffer(self.usual_words, bool)


@functools.lru_cache(8192)
def _spelling(word: str, kind: int, is_masked: bool) -> tuple[bytes, int, int, int]:
    """Its features, its own bucket if it is of letters, and hashes of it and of its shape."""
    folded, shape = word.casefold(), outline(word)
    shape += str(min(len(word), 9)) * word.isdigit()
    parts, bucket = [hashed([shape, f"{kind}"], 1, 255)], MASKED * is_masked
    digest, form = (zlib.crc32(each.encode(errors="replace")) for each in (folded, shape.lower()))
    if word.isalpha() and not is_masked:  # a scanner spoils some letters of a word, and seldom all
        runs = [f"<{folded}>"[at : at + 3] for at in range(min(len(folded), 12))]
        bucket = MASKED + 1 + digest % (BUCKETS - MASKED - 1)
        parts += [hashed([""], bucket, 1), hashed(runs, 256, MASKED - 256)]
    return b"".join(parts), bucket, digest, form


def _gap(between: str) -> int:
    if "\n" in between:
        return _LINE + (between.count("\n") > 1)
    return _CELL if len(between) > 1 or between == "\t" else len(between)


def _steps(counts: Any) -> Integers:
    """Exact for small counts, and ever coarser."""
    return np.asarray(
        np.searchsorted([1, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28, 38, 52], counts, "right")
    )


def _before(flags: Any) -> Integers:
    """How many are set before each place, and in all."""
    return np.concatenate([[0], np.cumsum(flags)]).astype(np.intp)


def _last(flags: Any) -> Integers:
    """For each place the nearest one before it that is set, or -1."""
    places = np.where(flags, np.arange(len(flags)), -1)
    return np.maximum.accumulate(np.concatenate([[-1], places]))[:-1]


class Page:
    """Each array has a row for each word. A window is a start and a stop among the words."""

    def __init__(self, text: Utterance, is_masked: Iterable[bool] = ()) -> None:
        string, places, count = text.string, text.places, len(text.words)
        between = (string[a[1] : b[0]] for a, b in itertools.pairwise(places))
        self._gaps = gaps = np.array([_PARAGRAPH, *map(_gap, between), _PARAGRAPH][: count + 1])
        self.lines: Integers = _before(gaps[:-1] >= _LINE)[1:] - 1
        self.line_starts = np.flatnonzero(gaps >= _LINE)
        self._is_letters = np.array([*map(str.isalpha, text.words)], bool)
        self._is_digits = np.array([*map(str.isdigit, text.words)], bool)
        kinds, self._numbers, values = self._values(text)
        spelled = [
            *map(_spelling, text.words, kinds.tolist(), is_masked or itertools.repeat(False))
        ]
        self.is_wordy: Flags = self._is_letters & (kinds == 0)
        self.is_cited: Flags = np.array([w == ">" for w in text.words], bool)[
            self.line_start(self.lines)
        ]
        """Whether its line is one of an older mail."""
        self.spellings = [each[0] for each in spelled]
        self.buckets: Integers = np.array([each[1] for each in spelled], np.intp)
        self._hashes = np.array([each[2:] for each in spelled], np.uint64).reshape(count, 2)
        self._brackets = _before([(word == "(") - (word == ")") for word in text.words])
        self._breaks = [*map(_before, (gaps > _TOUCHING, gaps == _CELL, gaps == _PARAGRAPH))]
        self.notes: dict[object, Any] = {}
        """A cache of what all fields, and all rows of a table, need alike."""
        self.openings, self.closings = self._windows(text)
        self.traits = np.column_stack(
            [*self._places(), kinds, values, *self._by_line(kinds, values)]
        )
        is_connector = np.array([word in _CONNECTORS for word in text.words], bool)
        self._edges(is_connector)

    def line_start(self, lines: Any) -> Any:
        return self.line_starts[np.clip(lines, 0, len(self.line_starts) - 1)]

    def _values(self, text: Utterance) -> tuple[Integers, Integers, Integers]:
        """Each word's kind of expression, the numbers before it, and its expression's traits."""
        count = len(text.words)
        kinds, opens = np.zeros(count, np.intp), np.zeros(count, bool)
        traits = np.zeros((count, 3 + len(Standing._fields)), np.intp)
        for code, kind in enumerate(_KINDS, 2):
            found = [e for e in text.expressions(kind, *_KINDS) if e.expression.readings]
            found = [
                e for e in found if not e.is_weak or (code == 2 and self._is_digits[e.words[0]])
            ]
            sizes = [each.expression.value for each in found]
            if kind == "number":
                figures = [
                    Figure(
                        round(100 * max(min(size, 1e15), -1e15)),
                        self.lines.item(each.words[0]),
                        each.is_money or text.quote(each.words)[-3:-2] in (".", ","),
                    )
                    for each, size in zip(found, sizes, strict=True)
                ]
                own: list[tuple[int, ...]] = [(0, 0, *each) for each in standings(figures)]
                codes = [1 + each.is_amount for each in figures]
                opens[[each.words[0] for each in found]] = True
            else:
                later = (
                    sum(e > size for e in sizes[max(at - 2, 0) : at + 3])
                    for at, size in enumerate(sizes)
                )
                rest = [0] * len(Standing._fields)
                own = [(1 + min(at, 3), 1 + each, *rest) for at, each in enumerate(later)]
                codes = [code] * len(found)
            for each, its_code, its_traits in zip(found, codes, own, strict=True):
                start, stop = each.parts[0]
                kinds[start:stop], traits[start:stop] = its_code, (1, *its_traits)
                traits[[start, each.words[0]], 0] = 2
                traits[[stop - 1, each.words[1] - 1], 0] += 2
        return kinds, _before(opens), traits

    def _places(self) -> list[Any]:
        lines, numbers, gaps = self.lines, self._numbers, self._gaps
        first, stop = self.line_start(lines), self.line_start(lines + 1)
        return [
            _steps(lines),
            np.minimum(lines - lines[_last(gaps == _PARAGRAPH)[1:]], 5),
            8 * lines // len(self.line_starts),
            gaps[:-1],
            gaps[1:],
            gaps[first] + 5 * gaps[stop],
            _steps(stop - first) // 2,
            np.minimum(numbers[:-1] - numbers[first], 4),
            np.minimum(numbers[stop] - numbers[1:], 4),
        ]

    def _by_line(self, kinds: Integers, values: Integers) -> list[Integers]:
        """Whether a word's line, and the next, has an amount, a term of a sum and a product."""
        flags = [kinds == 2, values[:, -2] > 0, values[:, -1] == 1]
        own = [np.append(np.diff(_before(each)[self.line_starts]) > 0, False) for each in flags]
        return [each[self.lines] + 2 * each[self.lines + 1] for each in own]

    def _cell_above(self, text: Utterance) -> tuple[Integers, Integers]:
        """The cell at the same place in the line above, where the two have as many."""
        is_bar = np.array([word == "|" for word in text.words], bool)
        opens = (self._gaps[:-1] >= _CELL) | is_bar
        cells, starts = _before(opens), np.append(np.flatnonzero(opens), len(opens))
        above, own, below = (cells[self.line_start(self.lines + step)] for step in (-1, 0, 1))
        is_grid = (own - above == below - own) & (below - own > 1)
        cell = (cells[1:] - 1 - (own - above)) * is_grid
        return starts[cell], starts[cell + is_grid]

    def _windows(self, text: Utterance) -> tuple[Integers, Integers]:
        """Words by windows by their two ends: for a span that opens there, and one that closes."""
        at, lines, start = np.arange(len(text.words)), self.lines, self.line_start
        first, stop = start(lines), start(lines + 1)
        # Past marks and currencies, so that "Total: USD 5" and "Total 5" have one label.
        label = _last(self.is_wordy & (np.array([*map(len, text.words)]) > 1)) + 1
        has_digits = np.diff(_before(self._is_digits)[self.line_starts]) > 0
        heading = _last(~has_digits)[lines]
        openings = [
            (at, at + 1),
            (at - 1, at),
            (at - 4, at),
            (label - 1, label),
            (np.maximum(label - 3, first[np.maximum(label - 1, 0)]), label),
            (np.maximum(first, at - _FAR), at),
            (at, np.minimum(stop, at + _FAR)),
            (np.maximum(start(lines - 1), first - _FAR), first),
            (np.maximum(start(lines - 3), start(lines - 1) - 2 * _FAR), start(lines - 1)),
            (start(heading), np.minimum(start(heading + 1), start(heading) + _FAR)),
            self._cell_above(text),
            (at - 2 * _FAR, at),
        ]
        closings = [
            (at, at + 1),
            (at + 1, at + 2),
            (at + 1, at + 5),
            (at + 1, np.minimum(stop, at + _FAR)),
            (np.maximum(first, at - _FAR), at + 1),
            (stop, np.minimum(start(lines + 2), stop + _FAR)),
            (start(lines + 2), np.minimum(start(lines + 4), start(lines + 2) + 2 * _FAR)),
            (at + 1, at + 1 + 2 * _FAR),
        ]
        one, other = (np.array(e).transpose(2, 0, 1).clip(0, len(at)) for e in (openings, closings))
        return one, other

    def _edges(self, is_connector: Any) -> None:
        """A span neither cuts a figure such as 1,250.00, nor opens with another word's mark."""
        digits, touches = self._is_digits, self._gaps == _TOUCHING
        joins = np.zeros(len(digits) + 2, bool)
        joins[2:-2] = (is_connector & touches[:-1] & touches[1:])[1:-1] & digits[:-2] & digits[2:]
        self._may_open = ~joins[:-2] & (~is_connector | (~touches[:-1] & touches[1:]))
        self._may_close = ~joins[1:-1] & ~joins[2:]
        is_plain = digits | self._is_letters
        self._plain, self._cuts = _before(is_plain), touches.astype(np.intp)
        self._cuts[1:-1] += touches[1:-1] & is_plain[:-1] & is_plain[1:]

    def familiarity(self, is_usual: Any) -> Integers:
        """How many of the words around each are usual, as a share of the most in this document."""
        at, found = np.arange(len(self.buckets)), []
        usual, words = _before(is_usual[self.buckets]), _before(self.buckets > 0)
        for reach in _NEIGHBOURS:
            low, high = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(at))
            share = (usual[high] - usual[low] + 0.5) / (words[high] - words[low] + 1)
            found.append(np.floor(5.9 * share / share.max()))
        return np.array(found, np.intp).T

    def core(self, is_usual: Flags) -> Core:
        is_known = is_usual[self.buckets] & self.is_wordy & ~self.is_cited
        known, words = (np.diff(_before(e)[self.line_starts]) for e in (is_known, self.is_wordy))
        if not len(lines := np.flatnonzero(known > _FAMILIAR * words)):
            return Core(0, 0, 0)
        start, stop = self.line_starts[[lines[0], lines[-1] + 1]].tolist()
        usual = {*self.buckets[start:stop][is_known[start:stop]].tolist()}
        return Core(start, len(is_known) - stop, len(usual))

    def body(self, template: Template) -> Stretch:
        """The document less any header and footer: its core, with margins as wide as examples have.

        If the core says too little to be a document by itself, this is the whole text.
        """
        if (key := ("body", template)) not in self.notes:
            self.notes[key] = self._body(self.core(template.is_usual), template.core)
        body: Stretch = self.notes[key]
        return body

    def _body(self, core: Core, usually: Core) -> Stretch:
        (above, below, usual), count, starts = core, len(self.lines), self.line_starts
        # Beside an older mail, a newer one counts although it says less.
        if not 0 < usually.usual <= usual * (1.5 if self.is_cited.any() else 1):
            return 0, count
        first = starts.searchsorted(above - usually.above)
        last = starts.searchsorted(count - below + usually.below, "right") - 1
        return starts.item(first), starts.item(last)

    def spans(self, words: Stretch, longest: int) -> Spans:
        """All that could be a string, in order."""
        starts = words[0] + np.flatnonzero(self._may_open[slice(*words)])
        stops = starts[:, None] + np.arange(1, longest + 1)
        rows, sizes = np.nonzero(
            (stops <= words[1]) & self._may_close[np.minimum(stops, words[1]) - 1]
        )
        return Spans(starts[rows], starts[rows] + sizes + 1)

    @functools.cached_property
    def _sums(self) -> tuple[Any, Any]:
        """Of a polynomial hash, which wraps around, and the powers that undo a span's place."""
        base, count = 0x9E3779B97F4A7C15, len(self._hashes) + 1
        powers, inverses = (
            np.cumprod(np.full(count, each, np.uint64)) for each in (base, pow(base, -1, 2**64))
        )
        sums = np.zeros((count, 2), np.uint64)
        np.cumsum(self._hashes * powers[:-1, None], 0, out=sums[1:])
        return sums, inverses

    def digests(self, spans: Spans) -> Any:
        """Two rows, which are equal for spans with the same words and with the same shapes."""
        sums, inverses = self._sums
        return ((sums[spans.stops] - sums[spans.starts]) * inverses[spans.starts, None]).T

    def span_traits(self, spans: Spans, anchor: Stretch | None) -> Integers:
        """The first counts flaws, and the last is a shape. An `anchor` leads a table's row."""
        (starts, stops), gaps, lines = spans, self._gaps, self.lines
        words, shapes = self.digests(spans)
        _, inverse, counts = np.unique(words, return_inverse=True, return_counts=True)
        spaces, cells, paragraphs = self._breaks
        traits = [
            self._cuts[starts] // 2
            + self._cuts[stops] // 2
            + (self._brackets[stops] != self._brackets[starts])
            + (self._plain[stops] == self._plain[starts]),
            _steps(stops - starts),
            _steps(spaces[stops] - spaces[starts + 1]),
            np.minimum(lines[stops - 1] - lines[starts], 7),
            5 * gaps[starts] + gaps[stops],
            np.minimum(counts[inverse], 3),
            (cells[stops] > cells[starts + 1]) + 2 * (paragraphs[stops] > paragraphs[starts + 1]),
        ]
        if anchor:
            is_after, numbers = starts >= anchor[1], self._numbers
            low, high = np.where(is_after, anchor[1], stops), np.where(is_after, starts, anchor[0])
            apart = np.clip(lines[starts] - lines[np.where(is_after, low, high + 1) - 1], -3, 3)
            traits += [
                2 * (apart + 3) + is_after,
                2 * _steps(high - low) + is_after,
                2 * np.clip(numbers[high] - numbers[low], 0, 7) + is_after,
            ]
        shape = np.where(stops - starts <= 6, (shapes >> np.uint64(20)).astype(np.intp) % SHAPES, 0)
        return np.column_stack([*traits, shape])


def page_of(text: Utterance, is_masked: Iterable[bool] = ()) -> Page:
    page: Page = text.page or Page(text, is_masked)
    text.page = page
    return page
