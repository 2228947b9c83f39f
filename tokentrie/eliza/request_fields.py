"""Request-body fields for llama-server and for elizaOS's fork of it."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from tokentrie.constraints.payload import items, json_fields, present
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.eliza.gbnf import GbnfGrammar
from tokentrie.eliza.gbnf_prefill import skeleton_after
from tokentrie.eliza.params import StructuredGenerateParams, resolve_guided_decode_for_params
from tokentrie.eliza.plans import PrefillPlan
from tokentrie.errors import ConstraintError

_STOCK_WORD_TRIGGER: Final = 1  # COMMON_GRAMMAR_TRIGGER_TYPE_WORD
_UPSTREAM_DEFAULTS: Final = {"max_tokens": 2048, "temperature": 0.7, "top_p": 0.9}


def grammar_request_fields(grammar: object, *, stock: bool = False) -> dict[str, Any]:
    """Returns the fields of a request body that carry a `grammar`, which is a `GbnfGrammar`.

    With `stock`, triggers are written for stock llama-server, and otherwise for elizaOS's fork.
    """
    loaded = GbnfGrammar.load(grammar)
    fields: dict[str, Any] = {"grammar": loaded.source}
    if loaded.lazy:
        fields["grammar_lazy"] = True
    if loaded.lazy and loaded.triggers:
        kind = _STOCK_WORD_TRIGGER if stock else "word"
        fields["grammar_triggers"] = [{"type": kind, "value": word} for word in loaded.triggers]
        if stock:  # it refuses a trigger of one token unless that token is listed here
            fields["preserved_tokens"] = list(loaded.triggers)
    return fields


def prefill_plan_request_fields(plan: object) -> dict[str, Any]:
    """Returns the `eliza_prefill_plan` field for a `plan`, or no field for None."""
    return {} if plan is None else {"eliza_prefill_plan": json_fields(PrefillPlan.load(plan))}


def span_sampler_plan_request_fields(plan: object) -> dict[str, Any]:
    """Returns the `eliza_span_samplers` field for a `plan`, or no field if it is empty or None."""
    loaded = SpanSamplerPlan.load([] if plan is None else plan)
    overrides = list(map(json_fields, loaded.overrides))
    body = present(overrides=overrides, strict=loaded.strict or None)
    return {"eliza_span_samplers": body} if overrides else {}


def chat_request_body(
    params: object, messages: Sequence[Mapping[str, Any]], *, stock: bool = False
) -> tuple[dict[str, Any], str]:
    """Returns a `/v1/chat/completions` body, and the text to put before the server's reply.

    Args:
        params: An elizaOS call, as `StructuredGenerateParams.load` takes it.
        messages: The conversation, in OpenAI's form.
        stock: True is for stock llama-server, and False for elizaOS's fork. A stock server gets
            an eager grammar that writes the opening itself: its chat route ignores triggers, and
            whether it repeats a prefill depends on its version.

    >>> call, messages = {"grammar": 'root ::= "yes"'}, [{"role": "user", "content": "Ready?"}]
    >>> body, opening = chat_request_body(call, messages, stock=True)
    >>> body["grammar"], opening
    ('root ::= "yes"', '')
    """
    call = StructuredGenerateParams.load(params)
    guided = resolve_guided_decode_for_params(call, seed_prefix=not stock)
    body: dict[str, Any] = {"messages": list(items(messages, "messages")), **_UPSTREAM_DEFAULTS}
    if guided.grammar:
        body |= (
            {"grammar": guided.grammar.source} if stock else grammar_request_fields(guided.grammar)
        )
    elif call.skeleton:  # nothing is free, so it compiles to no grammar
        body["grammar"] = skeleton_after(call.skeleton, guided.prefill or "")
        if body["grammar"] is None:
            raise ConstraintError("the skeleton's text does not start with the prefill")
    elif call.response_schema is not None:
        schema = {"name": "response", "schema": call.response_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if guided.prefill:
        body["messages"].append({"role": "assistant", "content": guided.prefill})
        body |= {"continue_final_message": True, "add_generation_prompt": False}
        if stock:  # streamed replies then repeat the prefill, as whole replies do
            body["echo"] = True
        if "grammar" in body:  # a grammar may fit either way; llama-server ignores this field
            body["grammar_after_prefill"] = guided.prefix_removed or not guided.grammar
    if call.thinking != "auto":
        body["chat_template_kwargs"] = {"enable_thinking": call.thinking == "on"}
    body |= prefill_plan_request_fields(guided.prefill_plan)
    body |= span_sampler_plan_request_fields(call.span_sampler_plan)
    return body, "" if stock else guided.prefill or ""
