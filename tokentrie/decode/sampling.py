"""Which token is taken at a decision."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from tokentrie._mask import TokenSet, uniform
from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.decode.penalties import Penalties
from tokentrie.errors import InputError, ModelError
from tokentrie.options import Settings


class _Rule(NamedTuple):
    temperature: float
    top_k: int
    top_p: float
    min_p: float


class Sampler:
    def __init__(self, settings: Settings, constraint: Constraint) -> None:
        self._seed = secrets.randbits(64) if settings.seed is None else settings.seed % 2**64
        self._closed_spans = constraint.spans.argmax
        self.penalties = Penalties.of(settings, constraint.vocabulary)
        usual = _Rule(settings.temperature, settings.top_k, settings.top_p, settings.min_p)
        self._usual = usual
        self._rules = dict.fromkeys(constraint.spans.argmax, usual._replace(temperature=0))
        drawn = usual._replace(temperature=usual.temperature or 1)
        self._rules |= dict.fromkeys(constraint.spans.sampled, drawn)
        if settings.span_samplers is None:
            return
        plan = SpanSamplerPlan.load(settings.span_samplers)
        for override in plan.overrides:
            if override.span_index < constraint.spans.size:
                self._rules[override.span_index] = _Rule(
                    override.temperature,
                    usual.top_k if override.top_k is None else override.top_k,
                    usual.top_p if override.top_p is None else override.top_p,
                    usual.min_p,
                )
            elif plan.strict or constraint.spans.size:
                raise InputError(
                    f"span_samplers names span {override.span_index}, "
                    f"but the request has a skeleton of {constraint.spans.size} spans"
                )

    def pick(self, allowed: TokenSet, span: int, logits: memoryview, position: int) -> int:
        """Depends on nothing but its arguments and the seed."""
        rule = self._rules.get(span, self._usual)
        try:
            if not rule.temperature:
                return allowed.argmax(logits)
            return allowed.sample(logits, uniform(self._seed, position), *rule)
        except FloatingPointError:
            raise bad_logits() from None

    def log_chance(
        self, tokens: Iterable[int], allowed: TokenSet, span: int, logits: memoryview
    ) -> float | None:
        """Of any of `tokens` among the legal ones, if the span is an enum, number or boolean."""
        if span not in self._closed_spans or not allowed.is_short:
            return None
        try:
            return TokenSet(tokens, len(logits)).log_total(logits) - allowed.log_total(logits)
        except FloatingPointError:
            raise bad_logits() from None


def bad_logits() -> ModelError:
    return ModelError("the model gave NaN or infinite logits; its file may be damaged")
