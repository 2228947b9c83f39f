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
    """A stretch of a skeleton's fixed text.

    Attributes:
        after_free_span: The index, among the free spans, of the one before it. The opening has -1.
        text: The fixed text.
        token_ids: Its tokens, if the plan was compiled with a tokenizer.
    """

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
    """The fixed text of a skeleton, which a server can evaluate without sampling.

    Attributes:
        prefix: The text before the first free span.
        runs: The `PrefillRun`s, which alternate with the free spans.
        free_count: The number of free spans.
        id: The skeleton's id.
    """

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
    """A skeleton's leading literals joined as `prefix_literal`, and the `rest` of its spans."""

    prefix_literal: str
    rest: Sequence[Span]


def collapse_skeleton(skeleton: object) -> Skeleton:
    """Returns the `skeleton` with each enum of one value turned into a literal.

    The literal is quoted unless a string is already open.
    """
    return Skeleton.load(skeleton).collapse()


def split_skeleton_at_first_free(skeleton: object) -> SkeletonSplit:
    """Splits a `skeleton` after its leading literals. It does not collapse it first."""
    spans = Skeleton.load(skeleton).spans
    leading = [span.value or "" for span in takewhile(lambda span: span.kind == "literal", spans)]
    return SkeletonSplit("".join(leading), spans[len(leading) :])


def compile_prefill_plan(skeleton: object, tokenize: Tokenize | None = None) -> PrefillPlan | None:
    """Returns the fixed text of a skeleton as a plan, or None if nothing is fixed.

    Args:
        skeleton: The layout of the answer.
        tokenize: A function such as `sdk.tokenize`, which gives each run its `token_ids`.

    >>> plan = compile_prefill_plan([Span.literal('{"n":'), Span.number("n"), Span.literal("}")])
    >>> plan.prefix, plan.runs[1].text, plan.free_count
    ('{"n":', '}', 1)
    """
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
    """Returns a plan that decodes the numbers, booleans and enums of a `skeleton` greedily."""
    return SpanSamplerPlan(
        [
            SpanSamplerOverride(index, temperature=0, top_k=1)
            for index, span in enumerate(Skeleton.load(skeleton).spans)
            if span.is_free and span.kind in ("enum", "number", "boolean")
        ]
    )
