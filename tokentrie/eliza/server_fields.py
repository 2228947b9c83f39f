"""Turns the elizaOS request fields into options for the SDK."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.payload import present
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.constraints.wrappers import Both, Labelled, Prefixed
from tokentrie.eliza.gbnf_prefill import grammar_after
from tokentrie.eliza.layouts import Pieces, grammar_layouts, plan_layouts, skeleton_of
from tokentrie.eliza.plans import PrefillPlan
from tokentrie.errors import FieldError, GenerationError


@dataclass(frozen=True, slots=True)
class ElizaFields:
    grammar: str | None
    trigger: str | None
    after_prefill: bool | None
    """Whether the grammar describes only what follows the continued message, if the client says."""
    plan: PrefillPlan | None
    samplers: SpanSamplerPlan
    trees: TokenTreePayload | None

    @property
    def is_empty(self) -> bool:
        return not (self.grammar or self.plan or self.trees or self.samplers.overrides)

    def options(self, compile: Callable[..., Constraint], given: dict[str, Any]) -> dict[str, Any]:
        """What to add to the options `given` by the other fields."""
        layouts = plan_layouts(self.plan) if self.plan and self.plan.runs else []
        if "schema" in given or "tools" in given:
            if self.grammar or self.trees:
                field = "grammar" if self.grammar else "eliza_token_tree"
                raise FieldError(field, "cannot be used with response_format or tools")
            layouts = []  # a schema's layout is the SDK's own
        grammar = compile(grammar=self.grammar) if self.grammar else None
        if grammar and self._follows(grammar, prefill := given["prefill"]):
            grammar = replace(
                grammar, language=Prefixed(prefill, grammar.language, grammar.vocabulary)
            )
        elif self.grammar and not layouts and (self.samplers.overrides or self.trees):
            layouts = grammar_layouts(self.grammar)

        fitting = [layout for layout in layouts if self._fits(layout)]
        sampled = bool(self.samplers.overrides) and len(fitting) == 1
        if self.samplers.strict and self.samplers.overrides and not sampled:
            raise FieldError(
                "eliza_span_samplers",
                "is strict, but neither eliza_prefill_plan nor the grammar's root shows "
                "which free spans it names",
            )
        if layouts and (sampled or self.trees or not grammar):
            constraint = self._over_spans(compile, grammar, (fitting or layouts)[0], sampled)
        elif self.trees and grammar:
            raise FieldError("eliza_token_tree", "needs eliza_prefill_plan to find its spans")
        elif self.trees:
            constraint = compile(token_tree=self.trees)
        elif grammar:
            constraint = grammar
        else:
            return {}
        return present(
            constraint=constraint,
            lazy=self.trigger,
            span_samplers=self.samplers if sampled else None,
        )

    def _follows(self, grammar: Constraint, prefill: str) -> bool:
        """Whether the grammar starts after the prefill, and not with it."""
        if not prefill or self.trigger:
            return False
        if self.after_prefill is not None:
            return self.after_prefill
        if grammar.language.start().after_bytes(prefill.encode()) is None:
            return True
        # elizaOS cuts its plan's prefix, and a free value that follows may happen to start alike.
        is_prefix = self.plan is not None and self.plan.prefix == prefill
        return is_prefix and grammar_after(self.grammar or "", prefill) is None

    def _fits(self, layout: Pieces) -> bool:
        free = {index for index, text in enumerate(layout) if text is None}
        return all(override.span_index in free for override in self.samplers.overrides)

    def _over_spans(
        self,
        compile: Callable[..., Constraint],
        grammar: Constraint | None,
        layout: Pieces,
        sampled: bool,
    ) -> Constraint:
        paths = [tree.path for tree in self.trees.in_use()] if self.trees else []
        spans = compile(skeleton=skeleton_of(layout, paths), token_tree=self.trees)
        if grammar is None:
            return spans
        labels = spans.any_spelling or spans.language

        def load(text: str) -> str:
            if sampled and self.samplers.strict and not spans.accepts(text):
                raise GenerationError(
                    "eliza_span_samplers is strict, but the answer left the spans' layout", text
                )
            return text

        language: Language = Labelled(grammar.language, labels)
        if self.trees:
            language = Both(grammar.language, labels, spans.vocabulary)
        return replace(spans, language=language, any_spelling=None, load=load)
