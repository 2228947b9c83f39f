"""Answering with a task that reads documents: what its fields take, and whether it is in scope."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokentrie.tasks.documents.page import page_of
from tokentrie.tasks.documents.picks import Picks, Ranked, pick, rank
from tokentrie.tasks.documents.ranker import Ranker
from tokentrie.tasks.documents.rows import row_words, together
from tokentrie.tasks.encoder.states import Reading
from tokentrie.tasks.encoder.utterance import Layers, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.excerpts import Excerpt, TextScope
from tokentrie.tasks.heads.classifier import Classifier
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.heads.scope import Topic
from tokentrie.tasks.heads.tagger import Tagging
from tokentrie.tasks.learned import Learned
from tokentrie.tasks.plans.drafts import Draft
from tokentrie.tasks.plans.filling import Filler, Filling
from tokentrie.tasks.plans.plan import Items, Node, Quoted, Struct, members, walk
from tokentrie.tasks.plans.tagged import Clause


def leader(row: Node) -> Quoted | None:
    """The field whose values each make a row of a table."""
    return next((node for node in walk(row) if isinstance(node, Quoted) and node.leads), None)


def ranked_together(root: Node) -> Iterator[list[Quoted]]:
    """The fields that are picked from the same words: those of an object, or of a row.

    A table's leading field is picked from the whole document, so it counts with the outer object.
    """
    inner: set[Node] = set()
    for node in (each for each in walk(root) if isinstance(each, Struct) and each not in inner):
        inner.update(each for each in node.fields.values() if isinstance(each, Struct))
        fields = (
            leader(each) if isinstance(each, Items) else each
            for each in members(node)
            if not (isinstance(each, Quoted) and each.leads)
        )
        yield [each for each in fields if isinstance(each, Quoted)]


class DocumentPlan:
    """What is worked out from a plan once, for all documents."""

    def __init__(self, plan: Node) -> None:
        self.leaders = {node: leader(node) for node in walk(plan) if isinstance(node, Items)}
        self.neighbours = {node: fields for fields in ranked_together(plan) for node in fields}

    def reader(
        self, filler: Filler, text: Utterance, heads: Sequence[Linear], layers: Layers
    ) -> DocumentReader:
        return DocumentReader(self, filler, text, heads, layers)


@dataclass(slots=True)
class DocumentReader:
    """Takes over the steps of a `Filling` that differ for a document."""

    plan: DocumentPlan
    filler: Filler
    text: Utterance
    heads: Sequence[Linear]
    layers: Layers
    _ranked: dict[tuple[Node, Stretch], Ranked] = field(default_factory=dict)
    _row: Picks | None = None
    """The value that leads a table's row, while that row is filled."""

    def picked(self, node: Quoted, words: Stretch, draft: Draft) -> Clause:
        """The field's spans, in the form in which a tagger gives them."""
        spans, chance, candidates = self._pick(node, words)
        draft.chance *= chance
        return Clause(words, Tagging([], 1, [chance]), {0: spans}, {0: candidates})

    def rows(
        self, filling: Filling, node: Items, words: Stretch, path: str, chance: float
    ) -> list[Any]:
        leading, draft = self.plan.leaders[node], filling.draft
        assert leading
        spans, own, candidates = self._pick(leading, words)
        rows, chances, before = list[Any](), [], draft.chance * own
        for span, near in zip(spans, row_words(self.text, words, spans), strict=True):
            self._row, draft.chance = Picks([span], 1, candidates), 1
            rows.append(
                filling.value(node.body, Clause(near), f"{path}[{len(rows)}]", chance * own)
            )
            chances.append(draft.chance)
        self._row, draft.chance = None, before * together(chances)
        return rows

    def by_body(
        self, head: Classifier, logs: Floats, quoted: Collection[int] | None, *, exclusive: bool
    ) -> Floats:
        """A classifier's log chances for the body alone, given those for the whole text.

        A footer would drown the words that decide. But those may be among the words that are left
        out, so where the two disagree, the body's chances are averaged with even ones.
        """
        if not (body := self.text.body):
            return logs
        own, even = head.log_chances(body, body.whole, quoted, exclusive=exclusive), math.log(0.5)
        if own.argmax() == logs.argmax() if exclusive else ((own > even) == (logs > even)).all():
            return own
        return np.logaddexp(own, -math.log(len(own)) if exclusive else even) + np.float32(even)

    def _pick(self, node: Quoted, words: Stretch) -> Picks:
        if self._row and node.leads:
            return self._row
        anchor = self._row and self._row.spans[0]
        fields = self.plan.neighbours.get(node, [node])
        for each in (each for each in fields if (each, words) not in self._ranked):
            reader, head = self.filler.readers[each], self.heads[each.head or 0]
            assert isinstance(head, Ranker)
            self._ranked[each, words] = rank(reader, head, self.text, self.layers, words, anchor)
        ranked = [self._ranked[each, words] for each in fields]
        return pick(self.text, self._ranked[node, words], ranked, anchor)


class DocumentScope(TextScope):
    """Rankers read all of a document. Only the classifiers beside them are given its body."""

    def __init__(self, learned: Learned, reading: Reading) -> None:
        super().__init__(learned, reading)
        self._template = next(each.template for each in learned.heads if isinstance(each, Ranker))
        self._classifies = any(isinstance(each, Classifier) for each in learned.heads)
        self._window = max(2 * learned.longest // 3, 4)

    def chance(self, text: Utterance) -> float:
        """A document is of the examples' kind if a stretch of it is, whatever surrounds that."""
        layer, size, count, words = self._layer, self._window, len(text.words), text.words
        topics = [Topic.of(text, layer)]
        if count > size:
            for at in range(0, count - size, size // 4):
                topics.append(Topic(text.pool(layer, (at, at + size))[:1], words[at : at + size]))
            middle = range(size // 2, count - size // 2)  # where a long table lies
            ends = words[: middle.start] + words[middle.stop :]
            topics.append(Topic(text.pool(layer, text.whole, middle)[:1], ends))
        return max(self._detector(topic) for topic in topics)

    def excerpt(self, text: Utterance, threads: int) -> Excerpt | None:
        """Gives the text its `body`, if it has a header or a footer."""
        if not (text.words and self._classifies):
            return None
        if (words := page_of(text).body(self._template)) == text.whole:
            return None
        text.body = text.like(text.quote(words))
        passes = self._reading.read([text.body], threads)
        return Excerpt(text, self.chance(text.body), passes)
