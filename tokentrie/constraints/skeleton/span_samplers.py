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
    """`span_index` counts every span, literals included. Unset filters keep the call's value."""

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
    """With `strict`, a request that cannot apply the overrides fails instead of ignoring them."""

    overrides: Sequence[SpanSamplerOverride]
    strict: bool = False

    def __post_init__(self) -> None:
        overrides = tuple(map(SpanSamplerOverride.load, items(self.overrides, "overrides")))
        object.__setattr__(self, "overrides", overrides)
        expect(self.strict, bool, "strict")

    @classmethod
    def load(cls, source: object) -> SpanSamplerPlan:
        """Take a plan, a list of overrides, elizaOS's JSON form or the request-field form."""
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
        overrides = [override.to_json() for override in self.overrides]
        return present(overrides=overrides, strict=self.strict or None)
