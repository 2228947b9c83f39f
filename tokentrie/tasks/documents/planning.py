"""Plans for documents. Each quoted field gets a ranker, and a list of objects is a table."""

from __future__ import annotations

import collections
import itertools
import statistics
from collections.abc import Sequence
from typing import Any, Final

from tokentrie.constraints.schema.shapes import Shape
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap, Shapes
from tokentrie.tasks.documents.page import page_of
from tokentrie.tasks.documents.picks import choices, is_fragment
from tokentrie.tasks.documents.ranker_data import Documents, RankerData, affordable
from tokentrie.tasks.documents.reading import leader, ranked_together
from tokentrie.tasks.documents.tables import Table, find_table
from tokentrie.tasks.encoder.words import Stretch, overlaps
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.heads.tagger_data import TaggerData
from tokentrie.tasks.plans.conversions import OF_WORDS
from tokentrie.tasks.plans.namelists import NameLists
from tokentrie.tasks.plans.plan import Items, Node, Quoted
from tokentrie.tasks.plans.planning import Planner, Samples, is_nothing
from tokentrie.tasks.plans.quotes import QuoteReader
from tokentrie.tasks.settings import RANKER

_LEAST_SPREAD: Final = 20  # words
_LONGEST: Final = 200  # words of a quoted string


def are_documents(samples: Sequence[Sample]) -> bool:
    if not samples or any(each.text.turns for each in samples):
        return False
    words = statistics.median(len(each.text.words) for each in samples)
    lines = statistics.median(each.text.string.strip().count("\n") + 1 for each in samples)
    return bool(words >= RANKER.fewest_words or lines >= RANKER.fewest_lines)


class DocumentPlanner(Planner):
    reads_documents = True

    def __init__(self, form: Form, samples: Samples) -> None:
        super().__init__(form, samples)
        self._documents = Documents(samples)
        self._table: Table | None = None
        """The one whose row is being planned."""

    def plan(self) -> Node:
        for fields in ranked_together(root := super().plan()):
            _note_neighbours(fields, self.datasets)
        return root

    def _goes_unsaid(self, value: Any) -> bool:
        """A table's row often leaves out a count of one."""
        return bool(self._table and value == 1)

    def _lacks_value(self, sample: Sample, *, is_closed: bool) -> bool:
        """Where a scanner has spoiled a value, there is nothing to learn."""
        return is_closed or is_nothing(sample.value) or bool(sample.value == 1)

    def _with_head(
        self, node: Quoted, located: Samples, rest: Samples, shapes: Shapes, tagging: TaggerData
    ) -> Node:
        table, reader = self._table, QuoteReader(node, shapes, self._form, NameLists())
        node.leads = bool(table and self._path[-2:] == ["[]", f".{table.key}"])
        samples = [each.of([*itertools.chain(*each.value)]) for each in located if each.value]
        samples += [sample.of([]) for sample in rest]
        samples = table.documents if table and node.leads else samples
        _note_reach(node, samples)
        dataset = RankerData(
            self._documents,
            samples,
            lambda *where: choices(reader, *where)[0],
            node.takes_many,
            anchors=table.anchors if table and not node.leads else {},
            takes_words=bool(node.longest),
        )
        node.head = self._head(dataset)
        return node

    def _items(self, samples: Samples, shape: Shape) -> Node:
        if self._table or not (table := find_table(samples)):
            return Gap()
        self._table = table
        body, self._table = self._item(table.rows, shape), None
        return Items(None, body) if leader(body) else Gap()


def _note_reach(node: Quoted, samples: Samples) -> None:
    """Tells a field how long its spans may be, and how many lines may lie between them."""
    if not OF_WORDS.keys().isdisjoint(node.conversions):
        longest = max(stop - start for sample in samples for start, stop in sample.value)
        node.longest = min(longest * 5 // 4 + 4, _LONGEST)
    if node.takes_many:
        gaps = [
            int(page_of(text).lines[start] - page_of(text).lines[stop - 1])
            for _, _, text, _, places in affordable(samples)
            for (_, stop), (start, _) in itertools.pairwise(sorted(places))
        ]
        node.apart = max([0, *gaps]) + 2


def _note_neighbours(fields: Sequence[Quoted], datasets: Sequence[Any]) -> None:
    """Tells the fields that are picked together how their values lie in the examples."""
    examples = collections.defaultdict[Any, dict[Quoted, list[Stretch]]](dict)
    anchors: dict[tuple[int, Stretch], Stretch] = {}
    for node in fields:
        dataset = datasets[node.head or 0]
        anchors |= dataset.anchors
        for example, _, text, words, places in dataset.samples:
            if places:
                examples[example, words, text][node] = places
    spreads = [1]
    for (example, words, text), own in examples.items():
        firsts = [places[0][0] for places in own.values()]
        spreads.append(max(firsts) - min(firsts))
        for node, places in own.items():
            others = [own[other] for other in own if other is not node]
            node.shares |= any(all(overlaps(each, taken) for each in places) for taken in others)
            taken = [*itertools.chain(*others), anchors.get((example, words), (0, 0))]
            node.splits_digits |= all(is_fragment(text, each, taken) for each in places)
    for node in fields:
        node.spread = max(statistics.median_high(spreads), _LEAST_SPREAD)
