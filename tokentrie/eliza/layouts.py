"""Recovers the skeleton that span samplers and token trees refer to. Requests do not carry it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from tokentrie.constraints.gbnf.syntax import parse_gbnf
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.eliza.plans import PrefillPlan
from tokentrie.errors import FieldError
from tokentrie.json_strings import UNCHECKED_BODY

MAX_FREE_SPANS: Final = 4096

Pieces = Sequence[str | None]
"""The text of each span, or None for a free one."""

_FIXED_VALUE: Final = re.compile(rf'(?<=":)("{UNCHECKED_BODY}")(?=[,}}])')
_LAST_KEY: Final = re.compile(r'"([^"]*+)"\s*+:\s*+"?\Z')


def plan_layouts(plan: PrefillPlan) -> list[Pieces]:
    """A plan joins adjacent literals: a run is one span, or else each fixed value in it is too."""
    runs = {run.after_free_span: run.text for run in plan.runs}
    if not 0 <= plan.free_count <= MAX_FREE_SPANS:
        raise FieldError("eliza_prefill_plan", f"must have from 0 to {MAX_FREE_SPANS} free spans")
    places = range(-1, plan.free_count)
    if len(runs) < len(plan.runs) or runs.keys() - places or runs.get(-1, "") != plan.prefix:
        raise FieldError("eliza_prefill_plan", "has runs that do not fit its prefix and free_count")
    joined: list[str | None] = []
    split: list[str | None] = []
    for place in places:
        free = [None] if place >= 0 else []
        joined += [*free, *filter(None, [runs.get(place)])]
        split += [*free, *filter(None, _FIXED_VALUE.split(runs.get(place, "")))]
    return [joined] if joined == split else [joined, split]


def grammar_layouts(source: str) -> list[Pieces]:
    """The root of a skeleton's grammar has one element for each span."""
    elements, *others = parse_gbnf(source)["root"].options
    if others or len(elements) > MAX_FREE_SPANS:
        return []
    return [[item.decode() if isinstance(item, bytes) else None for item in elements]]


def skeleton_of(pieces: Pieces, string_paths: Sequence[str] = ()) -> Skeleton:
    """Free spans take any JSON value, unless a string is open or their key is in `string_paths`."""
    spans = [Span.json() if text is None else Span.literal(text) for text in pieces]
    paths = set(string_paths)
    for index, inside in enumerate(Skeleton(spans).inside_string()):
        if pieces[index] is None:
            found = _LAST_KEY.search(pieces[index - 1] or "") if index else None
            key = found[1] if found else None
            is_string = inside or key in paths or f"parameters.{key}" in paths
            spans[index] = Span.string(key) if is_string else Span.json(key)
    return Skeleton(spans)
