"""elizaOS's generation parameters, and which of them decides the constraint."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from tokentrie.constraints.payload import expect, optional, parse, present, read
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.eliza.gbnf import GbnfGrammar, compile_skeleton_to_gbnf
from tokentrie.eliza.gbnf_prefill import grammar_after, skeleton_after
from tokentrie.eliza.harness import HarnessSchema, eliza_harness_schema_from_skeleton
from tokentrie.eliza.plans import PrefillPlan, compile_prefill_plan
from tokentrie.errors import ConstraintError


@dataclass(frozen=True, slots=True)
class StructuredGenerateParams:
    """The structured-output part of an elizaOS call. Nested values may be in their JSON form.

    Attributes:
        grammar: GBNF text. It wins over the next three.
        eliza_schema: A `HarnessSchema`. It wins over the next two.
        response_skeleton: A `Skeleton`. It wins over the next.
        response_schema: A JSON Schema.
        prefill: The start of the answer.
        span_sampler_plan: Sampling settings for single spans.
        token_trees: The names that some fields may take, with their tokens.
        thinking: "auto", "on" or "off".
        stream_structured: Whether the caller wants a stream. Nothing here acts on it.
        guided_decode: Whether `attach_harness_schema` should attach one.

    >>> StructuredGenerateParams.load({"providerOptions": {"eliza": {"thinking": "off"}}}).thinking
    'off'
    """

    prefill: str | None = None
    response_skeleton: Skeleton | None = None
    response_schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    stream_structured: bool = False
    eliza_schema: HarnessSchema | None = None
    span_sampler_plan: SpanSamplerPlan | None = None
    thinking: Literal["auto", "on", "off"] = "auto"
    token_trees: TokenTreePayload | None = None
    guided_decode: bool = False

    def __post_init__(self) -> None:
        optional(self.prefill, str, "prefill")
        optional(self.grammar, str, "grammar")
        expect(self.stream_structured, bool, "streamStructured")
        expect(self.guided_decode, bool, "guidedDecode")
        if self.thinking not in ("on", "off"):  # as upstream treats every other value
            object.__setattr__(self, "thinking", "auto")
        for name, load in (
            ("response_skeleton", Skeleton.load),
            ("eliza_schema", HarnessSchema.load),
            ("span_sampler_plan", SpanSamplerPlan.load),
            ("token_trees", TokenTreePayload.load),
        ):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, load(getattr(self, name)))

    @property
    def skeleton(self) -> Skeleton | None:
        """The skeleton in force: the harness schema's, else `response_skeleton`."""
        return self.eliza_schema.skeleton if self.eliza_schema else self.response_skeleton

    @classmethod
    def load(cls, source: object) -> StructuredGenerateParams:
        """Takes as `source` a whole call, with `providerOptions.eliza`. Other keys are ignored."""
        source = parse(source, "the parameters")
        if source is None:
            return cls()
        if isinstance(source, StructuredGenerateParams):
            return source
        (providers,) = read(source, "the parameters", "provider_options")
        (eliza,) = read(providers or {}, "providerOptions", "eliza")
        given: dict[str, Any] = {}
        for where, what, names in (
            (eliza or {}, "providerOptions.eliza", ["thinking", "token_trees", "guided_decode"]),
            (source, "the parameters", [field.name for field in fields(cls)]),
        ):
            given |= present(**dict(zip(names, read(where, what, *names), strict=True)))
        return cls(**given)


@dataclass(frozen=True, slots=True)
class GuidedDecode:
    """What `resolve_guided_decode_for_params` finds should be sent to a server.

    Attributes:
        grammar: The grammar, if there is one.
        prefill_plan: The plan of the call's harness schema, if it has one.
        prefill: The text that the answer starts with.
        prefix_removed: Whether the grammar describes only the text after the prefill.
    """

    grammar: GbnfGrammar | None
    prefill_plan: PrefillPlan | None
    prefill: str | None
    prefix_removed: bool = False


def attach_harness_schema(params: object) -> StructuredGenerateParams:
    """Returns the `params` with a harness schema made from their skeleton, if one is wanted.

    It is wanted if `guided_decode` is set, or ELIZA_LOCAL_GUIDED_DECODE is "1" or "true".
    """
    call = StructuredGenerateParams.load(params)
    wanted = call.guided_decode or os.environ.get("ELIZA_LOCAL_GUIDED_DECODE") in ("1", "true")
    if not wanted or call.eliza_schema or not call.response_skeleton:
        return call
    schema = eliza_harness_schema_from_skeleton(call.response_skeleton, call.grammar)
    return replace(call, eliza_schema=schema)


def resolve_grammar_for_params(params: object) -> GbnfGrammar | None:
    """Returns the non-blank `grammar` of the `params`, else their skeleton's, else None."""
    call = replace(StructuredGenerateParams.load(params), eliza_schema=None, prefill=None)
    return resolve_guided_decode_for_params(call).grammar


def resolve_guided_decode_for_params(params: object, *, seed_prefix: bool = True) -> GuidedDecode:
    """Returns the grammar, plan and prefill to send to a server for an elizaOS call.

    The grammar is the call's own, else its harness schema's, else compiled from that schema's
    skeleton or the call's. It is advanced through the prefill.

    Args:
        params: The call, as `StructuredGenerateParams.load` takes it.
        seed_prefix: Whether a call without a prefill gets its plan's prefix as one.
    """
    call = StructuredGenerateParams.load(params)
    schema = call.eliza_schema
    skeleton = call.skeleton
    plan = (schema.prefill_plan or compile_prefill_plan(skeleton)) if schema else None
    prefill = call.prefill or (plan.prefix if plan and seed_prefix else None) or None

    if source := _explicit_grammar(call):
        if prefill and (rest := grammar_after(source, prefill)):
            return GuidedDecode(GbnfGrammar(rest), plan, prefill, prefix_removed=True)
        # This grammar writes its own opening, so the plan's prefix would come out twice.
        return GuidedDecode(GbnfGrammar(source), plan, call.prefill or None)

    grammar = compile_skeleton_to_gbnf(skeleton) if skeleton else None
    if not (skeleton and grammar and prefill):
        return GuidedDecode(grammar, plan, prefill)
    if rest := skeleton_after(skeleton, prefill):
        return GuidedDecode(GbnfGrammar(rest), plan, prefill, prefix_removed=True)
    if grammar.lazy and grammar.triggers[0] not in prefill:  # prose before the trigger
        return GuidedDecode(grammar, plan, prefill)
    raise ConstraintError("no answer that fits the skeleton starts with the prefill")


def generate_options(params: object) -> dict[str, Any]:
    """Returns the keywords that make `sdk.generate` or `sdk.stream` honour an elizaOS call.

    Args:
        params: The call, as `StructuredGenerateParams.load` takes it.

    >>> generate_options({"responseSchema": {"type": "boolean"}, "thinking": "off"})
    {'schema': {'type': 'boolean'}, 'thinking': 'off'}
    """
    call = StructuredGenerateParams.load(params)
    grammar = _explicit_grammar(call)
    options = present(
        grammar=grammar,
        harness=call.eliza_schema,
        skeleton=None if call.eliza_schema else call.response_skeleton,
        token_tree=None if grammar else call.token_trees,
    )
    samplers = call.span_sampler_plan
    return options | present(
        schema=None if options else call.response_schema,
        prefill=call.prefill or None,
        span_samplers=samplers if samplers and samplers.overrides else None,
        thinking=None if call.thinking == "auto" else call.thinking,
    )


def _explicit_grammar(call: StructuredGenerateParams) -> str | None:
    sources = (call.grammar, call.eliza_schema.grammar if call.eliza_schema else None)
    return next((source for source in sources if source and source.strip()), None)
