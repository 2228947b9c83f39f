"""A report as one HTML page, with no script and no other file."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any, Final

import jinja2

from tokentrie.reports import tables
from tokentrie.reports.metrics import Confusion, Label, Metrics

MOST_LABELS: Final = 100
"""Of a confusion matrix. One with more shows the most confused."""
MOST_ROWS: Final = 1000

_CURVE_POINTS: Final = 400
_LABEL_CHARACTERS: Final = 38


def as_page(report: Metrics, title: str, place: tables.Place = tables.by_index) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    matrices = {
        tables.field_text(name): _matrix([cell for cell in report.matrix if cell.field == name])
        for name in tables.labelled_fields(report)
    }
    return environment.from_string(source).render(
        report=report,
        title=title,
        place=place,
        tables=tables,
        curve=_curve(report),
        matrices=matrices,
        most_rows=MOST_ROWS,
    )


def _curve(report: Metrics) -> dict[str, Any] | None:
    """The plot of accuracy against coverage, without the noisy start where few answers are kept."""
    cuts = [cut for cut in report.curve if cut.coverage >= 0.02]
    if not cuts:
        return None
    cuts = cuts[:: -math.ceil(len(cuts) / _CURVE_POINTS)][::-1]
    floor = min(math.floor(10 * min(cut.accuracy for cut in cuts)) / 10, 0.9)
    marks = {cut.coverage: cut for cut in map(report.at, (0.5, 0.7, 0.9))}
    return {
        "cuts": cuts,
        "floor": floor,
        "marks": [cut for cut in marks.values() if cut.coverage >= 0.02 and cut.accuracy >= floor],
    }


def _ordered(labels: Sequence[Label], cells: Sequence[Confusion]) -> list[Label]:
    """Labels that are taken for each other stand together, so mistakes lie near the diagonal."""
    links = collections.Counter[frozenset[Label]]()
    chains: dict[Label, list[Label]] = {label: [label] for label in labels if label is not None}
    for _, one, other, count in cells:
        if one != other and one in chains and other in chains:
            links[frozenset((one, other))] += count
    for pair, _ in links.most_common():
        one, other = sorted(pair, key=str)
        left, right = chains[one], chains[other]
        if left is not right:
            joined = left[:: 1 if 2 * left.index(one) >= len(left) - 1 else -1]
            joined += right[:: 1 if 2 * right.index(other) < len(right) else -1]
            chains.update(dict.fromkeys(joined, joined))
    longest_first = sorted(chains.values(), key=lambda chain: -len(chain))
    ordered = dict.fromkeys(label for chain in longest_first for label in chain)
    return [*ordered, *(label for label in labels if label is None)]


def _matrix(cells: Sequence[Confusion]) -> dict[str, Any]:
    totals, trouble = collections.Counter[Label](), collections.Counter[Label]()
    for _, expected, given, count in cells:
        totals[expected] += count
        trouble.update(dict.fromkeys((expected, given), count * (expected != given)))
    labels = _ordered(
        sorted((each for each, _ in trouble.most_common(MOST_LABELS)), key=str), cells
    )
    names = [tables.shortened(tables.label_text(label), _LABEL_CHARACTERS) for label in labels]
    column = {label: at for at, label in enumerate(labels)}
    rows: dict[Label, list[tuple[int, Confusion, float]]] = {label: [] for label in labels}
    for cell in cells:
        if cell.expected in column and cell.given in column:
            rows[cell.expected].append(
                (column[cell.given], cell, cell.count / totals[cell.expected])
            )
    side = max(13, min(36, 640 // len(labels)))
    font = min(side - 3, 13)
    return {
        "names": names,
        "rows": list(rows.values()),
        "side": side,
        "font": font,
        "margin": round(0.61 * font * max(map(tables.width, names))) + 12,
        "left_out": len(trouble) - len(labels),
    }
