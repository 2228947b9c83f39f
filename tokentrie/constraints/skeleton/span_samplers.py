"""Sampling settings for single spans of a skeleton."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

from tokentrie.checks import check_number
from tokentrie.constraints.payload import Record, expect, items, optional, parse, present, read
from tokentrie.errors import ConstraintError

_LARGEST: Final = 2**31 - 1  # what the compiled sampler's arguments hold
_check: Final = partial(check_number, error=ConstraintError)


@dataclass(frozen=True, slots=True)
class SpanSamplerOverride(Record):
    """How one span of a skeleton is sampled.

    Attributes:
        span_index: The span's place in the skeleton, counting literals too.
        temperature: 0 takes the likeliest token.
        top_k, top_p: None keeps the request's own value.
    """

    span_index: int
    temperature: float
    top_k: int | None = None
    top_p: float | None = None
    _WHAT = "a span sampler"

    def __post_init__(self) -> None:
        _check("spanIndex", self.span_index, 0, _LARGEST, whole=True)
        _check("a span's temperature", self.temperature, 0, _LARGEST)
        if self.top_k is not None:
            _check("topK", self.top_k, 0, _LARGEST, whole=True)
        if self.top_p is not None:
            _check("topP", self.top_p, 0, 1)


@dataclass(frozen=True, slots=True)
class SpanSamplerPlan:
    """Sampling settings for single spans, to pass as `span_samplers=`.

    Attributes:
        overrides: A `SpanSamplerOverride` for each such span.
        strict: True makes a request fail if it cannot apply them, instead of ignoring them.

    >>> SpanSamplerPlan([SpanSamplerOverride(1, temperature=0.7)]).to_json()
    {'overrides': [{'spanIndex': 1, 'temperature': 0.7}]}
    """

    overrides: Sequence[SpanSamplerOverride]
    strict: bool = False

    def __post_init__(self) -> None:
        overrides = tuple(map(SpanSamplerOverride.load, items(self.overrides, "overrides")))
        object.__setattr__(self, "overrides", overrides)
        expect(self.strict, bool, "strict")

    @classmethod
    def load(cls, source: object) -> SpanSamplerPlan:
        """Takes as `source` a plan, a list of overrides, elizaOS's JSON or the request field."""
        source = parse(source, "the span sampler plan")
        if isinstance(source, SpanSamplerPlan):
            return source
        if isinstance(source, list | tuple):
            return cls(source)
        if isinstance(source, Mapping):
            source = source.get("eliza_span_samplers", source)
        overrides, strict = read(source, "the span sampler plan", "overrides", "strict")
        return cls(overrides, optional(strict, bool, "strict") or False)

    def to_json(self) -> dict[str, Any]:
        """Returns elizaOS's JSON form, as a dict."""
        overrides = [override.to_json() for override in self.overrides]
        return present(overrides=overrides, strict=self.strict or None)
