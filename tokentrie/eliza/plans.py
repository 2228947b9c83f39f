"""What can be worked out from a skeleton alone: its fixed runs and its argmax spans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple

from tokentrie.constraints.payload import Record, expect, items, optional
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerOverride, SpanSamplerPlan
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.constraints.skeleton.token_tree import token_ids

Tokenize = Callable[[str], Sequence[int]]


@dataclass(frozen=True, slots=True)
class PrefillRun(Record):
    """Fixed text. `after_free_span` counts free spans only, and is -1 before the first."""

    after_free_span: int
    text: str
    token_ids: Sequence[int] | None = None
    _WHAT = "a prefill run"

    def __post_init__(self) -> None:
        expect(self.after_free_span, int, "afterFreeSpan")
        expect(self.text, str, "a run's text")
        if self.token_ids is not None:
            object.__setattr__(self, "token_ids", token_ids(self.token_ids, "a run's tokenIds"))


@dataclass(frozen=True, slots=True)
class PrefillPlan(Record):
    """The runs that, interleaved with the free spans' texts, make up the whole answer."""

    prefix: str
    runs: Sequence[PrefillRun]
    free_count: int
    id: str | None = None
    _WHAT = "the prefill plan"

    def __post_init__(self) -> None:
        expect(self.prefix, str, "a plan's prefix")
        object.__setattr__(self, "runs", tuple(map(PrefillRun.load, items(self.runs, "runs"))))
        expect(self.free_count, int, "freeCount")
        optional(self.id, str, "a plan's id")


class SkeletonSplit(NamedTuple):
    prefix_literal: str
    rest: Sequence[Span]


def collapse_skeleton(skeleton: object) -> Skeleton:
    """Turn each enum of one value into a literal, quoted unless a string is already open."""
    return Skeleton.load(skeleton).collapse()


def split_skeleton_at_first_free(skeleton: object) -> SkeletonSplit:
    """The leading literals, joined, and the other spans. It does not collapse first."""
    spans = Skeleton.load(skeleton).spans
    leading = [span.value or "" for span in takewhile(lambda span: span.kind == "literal", spans)]
    return SkeletonSplit("".join(leading), spans[len(leading) :])


def compile_prefill_plan(skeleton: object, tokenize: Tokenize | None = None) -> PrefillPlan | None:
    """The skeleton's fixed runs, each tokenized whole; None if nothing is fixed."""
    collapsed = collapse_skeleton(skeleton)
    runs = []
    free_count = 0
    for is_free, spans in groupby(collapsed.spans, lambda span: span.is_free):
        if is_free:
            free_count += len(list(spans))
        elif text := "".join(span.value or "" for span in spans):
            runs.append(PrefillRun(free_count - 1, text, tokenize(text) if tokenize else None))
    if not runs:
        return None
    prefix = runs[0].text if runs[0].after_free_span < 0 else ""
    return PrefillPlan(prefix, runs, free_count, collapsed.id)


def build_span_sampler_plan(skeleton: object) -> SpanSamplerPlan:
    """Argmax for each number, boolean and enum that has a choice."""
    return SpanSamplerPlan(
        [
            SpanSamplerOverride(index, temperature=0, top_k=1)
            for index, span in enumerate(Skeleton.load(skeleton).spans)
            if span.is_free and span.kind in ("enum", "number", "boolean")
        ]
    )
