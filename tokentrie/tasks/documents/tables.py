"""Finds where the rows of a list of objects lie in the example documents."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokentrie.tasks.documents.page import page_of
from tokentrie.tasks.documents.ranker_data import affordable
from tokentrie.tasks.documents.rows import row_words
from tokentrie.tasks.encoder.words import Stretch, overlaps
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.clauses import scalars
from tokentrie.tasks.plans.locating import locate, locate_anyhow


class Table(NamedTuple):
    """A list of objects. The value of one key leads each row, and the others are found from it."""

    key: str
    documents: list[Sample]
    """Each one's value lists the places of the leading values."""
    rows: list[Sample]
    anchors: dict[tuple[int, Stretch], Stretch]


def _places(sample: Sample, value: Any) -> list[Stretch]:
    if isinstance(value, str):
        return locate_anyhow(sample.text, sample.words, value)
    return [each.words for each in locate(sample.text, sample.words, value, ["number 1"])]


def _anchors(sample: Sample, key: str, places: dict[Any, list[Stretch]]) -> dict[Stretch, Any]:
    """Of a value's places, each row takes the one that its other values stand nearest to."""
    lines, taken = page_of(sample.text).lines, dict[Stretch, Any]()

    def distance(item: Any, place: Stretch) -> int:
        others = (places[each] for each in scalars(item) if places[each])
        return sum(min(min(abs(lines[at] - lines[place[0]]), 4) for at, _ in e) for e in others)

    for item in sample.value:
        free = [each for each in places.get(item.get(key), []) if not overlaps(each, taken)]
        if free:
            taken[min(free, key=functools.partial(distance, item))] = item
    return dict(sorted(taken.items()))


def find_table(samples: Sequence[Sample]) -> Table | None:
    """None unless most rows have one key whose value stands in the text."""
    samples = affordable(samples)
    items = [item for sample in samples for item in sample.value]
    if not all(isinstance(item, dict) for item in items):
        return None
    places = [{each: _places(s, each) for each in {*scalars(s.value)}} for s in samples]
    worth, deep = collections.Counter[str](), set()
    for sample, own in zip(samples, places, strict=True):
        for key, value in (pair for item in sample.value for pair in item.items()):
            if isinstance(value, dict | list):
                deep.add(key)
            elif found := own.get(value):  # a name tells rows apart better than a count does
                worth[key] += 100 + 10 // len(found) + 10 * isinstance(value, str)
    key = next((key for key, _ in worth.most_common() if key not in deep), "")
    table = Table(key, [], [], {})
    for sample, own in zip(samples, places, strict=True):
        anchors = _anchors(sample, key, own) if key else {}
        if len(anchors) == len(sample.value):
            table.documents.append(sample.of([*anchors]))
            regions = row_words(sample.text, sample.words, [*anchors])
            for words, (anchor, item) in zip(regions, anchors.items(), strict=True):
                table.rows.append(sample._replace(words=words, value=item))
                table.anchors[sample.example, words] = anchor
    return table if 2 * len(table.rows) > len(items) else None
