"""Lets heads that were fitted to one list of names serve another."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tokentrie.constraints.schema.shapes import Constants, Object, reachable
from tokentrie.evidence.cues import ruled_out
from tokentrie.evidence.names import AMBIGUOUS, Names, digest
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap, Shapes, Validity, in_order, under
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.plans.namelists import NameLists
from tokentrie.tasks.plans.quotes import QuoteReader, as_listed


class Relisted:
    """A classified field whose enum has changed. A name in the text overrules the classifier."""

    def __init__(self, shapes: Shapes, lists: NameLists, *, is_list: bool) -> None:
        self._shapes, self._listed, self.is_list = shapes, lists.of(shapes), is_list
        self._validity = Validity()

    def named(self, text: Utterance, clause: Stretch) -> dict[Stretch, Any]:
        found = self._listed.find(text, clause, lambda word: False)
        taken_back = ruled_out(text.words, found, clause[0])
        return {span: self.valid(each) for span, each in found.items() if span not in taken_back}

    def valid(self, value: Any) -> Any:
        """As today's list spells it."""
        if isinstance(value, list):
            return [*map(self.valid, value)]
        is_name = value is AMBIGUOUS or isinstance(value, str | int | float)
        return as_listed(value, self._listed, self._shapes, self._validity) if is_name else value


def conformed(draft: Any, shapes: Shapes, validity: Validity) -> Any:
    """With its keys in today's order, and the nulls that a strict schema asks for."""
    if isinstance(draft, list):
        return [conformed(each, under(shapes, at), validity) for at, each in enumerate(draft)]
    for shape in shapes if isinstance(draft, dict) else ():
        if isinstance(shape, Object) and validity.has_keys(shape, draft):
            return {
                key: conformed(draft[key], under([shape], key), validity)
                if key in draft
                else (None if validity.holder(under([shape], key), None) else Gap())
                for key in in_order([*draft, *shape.required], [shape])
            }
    return draft


class Changes:
    """How today's constraint differs from the one that a task was learned for."""

    def __init__(self, form: Form, lists: NameLists) -> None:
        self._form, self.lists = form, lists

    def relisted(self, shapes: Shapes) -> Relisted | None:
        """For a field of these shapes, if its enum has changed."""
        items = under(shapes, 0)
        if not self.lists.differ(items or shapes):
            return None
        return Relisted(items or shapes, self.lists, is_list=bool(items))

    def conformed(self, draft: Any) -> Any:
        return conformed(draft, self._form.shapes, self._form.validity)

    def stand_ins(self, readers: Iterable[QuoteReader]) -> StandIns:
        return StandIns(readers, self._form, self.lists)


class StandIns:
    """A new name could mean anything, so the encoder reads one of the examples' in its place."""

    def __init__(self, readers: Iterable[QuoteReader], form: Form, lists: NameLists) -> None:
        self._known = {key for each in readers if each.namer for key in each.namer.wordings.known}
        shapes = (each for root in form.shapes for each in reachable(root))
        enums = [each for each in shapes if isinstance(each, Constants) and not form.choices]
        own = {lists.of([each]): lists.known([each]) for each in enums if lists.differ([each])}
        every = [{*lists.known([each])} for each in enums]
        self._lists = [
            # Of the names that are in the fewest enums, so that it speaks for the same tools.
            (listed, {*names}, min(names, key=lambda name: sum(name in each for each in every)))
            for listed, names in own.items()
            if names
        ]

    def _is_known(self, word: str) -> bool:
        return digest([word]) in self._known

    def _swaps(self, text: Utterance) -> dict[Stretch, str]:
        found = [
            (span, value, value if value in names else usual)
            for listed, names, usual in self._lists
            for span, value in listed.find(text, text.whole, self._is_known).items()
        ]
        swaps, taken = {}, set[int]()
        for span, _, name in sorted(found, key=lambda each: each[0][0] - each[0][1]):
            words = text.words[slice(*span)]
            if taken.isdisjoint(range(*span)) and not all(map(self._is_known, words)):
                taken.update(range(*span))
                if Names.words_of(" ".join(words)) != Names.words_of(name):
                    swaps[span] = name.replace("_", " ")
        return dict(sorted(swaps.items()))

    def read(self, texts: Sequence[Utterance], read: Callable[[list[Utterance]], int]) -> int:
        """Gives the texts their states by `read`, and returns what that does."""
        pairs = [self._double(text) for text in texts]
        passes = read([double for double, _ in pairs])
        for text, (double, rows) in zip(texts, pairs, strict=True):
            if double is not text:
                shares = np.bincount(rows).astype(np.float32)[rows]
                text.states = {key: each[rows] for key, each in double.states.items()}
                text.sizes = {key: each[rows] / shares for key, each in double.sizes.items()}
                text.tokens = double.tokens[rows]
        return passes

    def _double(self, text: Utterance) -> tuple[Utterance, list[int]]:
        """The text to read, and its row for each row of this one."""
        if not (swaps := self._swaps(text)):
            return text, []
        string, done, starts = "", 0, list[int]()
        for span, name in swaps.items():
            start, stop = text.characters(span)
            shift = len(string) - done
            starts += [at + shift for at, _ in text.places[len(starts) : span[0] + 1]]
            string, done = string + text.string[done:start] + name, stop
            starts += [len(string) - 1] * (span[1] - span[0] - 1)
        starts += [at + len(string) - done for at, _ in text.places[len(starts) :]]
        double = text.like(string + text.string[done:])
        own = [start for start, _ in double.places]
        return double, [0, *(bisect.bisect_right(own, at) for at in starts), len(own) + 1]
