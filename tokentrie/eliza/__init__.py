"""The elizaOS guided-decoding contract as pure functions. None of them needs a model.

Wherever a function takes a skeleton, a plan or another payload, it also takes elizaOS's camelCase
form, as a dict or as JSON text. Start with `generate_options` to answer an elizaOS call here, or
with `chat_request_body` to send it to llama-server.
"""

from tokentrie.constraints.skeleton.span_samplers import SpanSamplerOverride, SpanSamplerPlan
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.constraints.skeleton.token_tree import (
    TokenSequence,
    TokenTreeDescriptor,
    TokenTreePayload,
)
from tokentrie.eliza.extractor import ResponseSkeletonStreamExtractor, StreamEvent, StreamEventType
from tokentrie.eliza.gbnf import GbnfGrammar, compile_skeleton_to_gbnf
from tokentrie.eliza.harness import (
    HarnessSchema,
    canonicalize_short_name,
    eliza_harness_schema_from_skeleton,
    expand_short_name,
)
from tokentrie.eliza.params import (
    GuidedDecode,
    StructuredGenerateParams,
    attach_harness_schema,
    generate_options,
    resolve_grammar_for_params,
    resolve_guided_decode_for_params,
)
from tokentrie.eliza.plans import (
    PrefillPlan,
    PrefillRun,
    SkeletonSplit,
    build_span_sampler_plan,
    collapse_skeleton,
    compile_prefill_plan,
    split_skeleton_at_first_free,
)
from tokentrie.eliza.repair import (
    StructuredOutputRepairOptions,
    StructuredOutputRepairStream,
    repair_structured_output,
)
from tokentrie.eliza.repair_schema import StructuredOutputRepairResult, StructuredOutputRepairStatus
from tokentrie.eliza.request_fields import (
    chat_request_body,
    grammar_request_fields,
    prefill_plan_request_fields,
    span_sampler_plan_request_fields,
)
from tokentrie.eliza.token_trie import (
    TokenTrieNode,
    build_token_tree_descriptor,
    build_token_trie,
    count_terminals,
    deserialize_token_tree,
    estimate_trie_bytes,
    is_unique_continuation,
    serialize_token_tree,
    step,
)

__all__ = [
    "GbnfGrammar",
    "GuidedDecode",
    "HarnessSchema",
    "PrefillPlan",
    "PrefillRun",
    "ResponseSkeletonStreamExtractor",
    "Skeleton",
    "SkeletonSplit",
    "Span",
    "SpanSamplerOverride",
    "SpanSamplerPlan",
    "StreamEvent",
    "StreamEventType",
    "StructuredGenerateParams",
    "StructuredOutputRepairOptions",
    "StructuredOutputRepairResult",
    "StructuredOutputRepairStatus",
    "StructuredOutputRepairStream",
    "TokenSequence",
    "TokenTreeDescriptor",
    "TokenTreePayload",
    "TokenTrieNode",
    "attach_harness_schema",
    "build_span_sampler_plan",
    "build_token_tree_descriptor",
    "build_token_trie",
    "canonicalize_short_name",
    "chat_request_body",
    "collapse_skeleton",
    "compile_prefill_plan",
    "compile_skeleton_to_gbnf",
    "count_terminals",
    "deserialize_token_tree",
    "eliza_harness_schema_from_skeleton",
    "estimate_trie_bytes",
    "expand_short_name",
    "generate_options",
    "grammar_request_fields",
    "is_unique_continuation",
    "prefill_plan_request_fields",
    "repair_structured_output",
    "resolve_grammar_for_params",
    "resolve_guided_decode_for_params",
    "serialize_token_tree",
    "span_sampler_plan_request_fields",
    "split_skeleton_at_first_free",
    "step",
]
