"""Reads a chat request. Each field is honoured, has no bearing on the answer, or is refused."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from tokentrie.checks import check_number, check_text
from tokentrie.constraints.payload import present
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.eliza.params import StructuredGenerateParams
from tokentrie.eliza.plans import PrefillPlan
from tokentrie.eliza.server_fields import ElizaFields
from tokentrie.errors import FieldError, InputError
from tokentrie.options import split_options

T = TypeVar("T")

_SAME_AS_SDK: Final = ("temperature", "top_p", "top_k", "min_p", "seed", "stop", "on_limit")
_ROLES: Final = ("system", "developer", "user", "assistant", "tool")
_JSON_TYPES: Final = {bool: "a boolean", str: "a string", list: "an array", dict: "an object"}
_PROVIDER_OPTIONS: Final = ("providerOptions", "provider_options")
_WORD_TRIGGERS: Final = ("word", 1)  # as elizaOS's fork and stock llama-server write the type
_WITHOUT_BEARING: Final = {
    *("model", "user", "metadata", "safety_identifier", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "promptCacheKey"),
    *("cache_prompt", "id_slot", "slot_id", "preserved_tokens"),
}
_ONLY_VALUE: Final[dict[str, object]] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "logit_bias": {},
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repeat_penalty": 1,
    "repetition_penalty": 1,
    "modalities": ["text"],
    "store": False,
    "verbosity": "medium",
}


@dataclass(frozen=True, slots=True)
class ChatRequest:
    messages: list[dict[str, Any]]
    options: dict[str, Any]
    """For `generate`, apart from those that `eliza` gives."""
    eliza: ElizaFields
    repeated: int
    """How many characters at the start of the SDK's text the client already has."""
    stream: bool
    include_usage: bool


class _Fields:
    """Hands out each field once, so that those left over can be refused. Null means absent."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.left = {name: value for name, value in fields.items() if value is not None}

    def take(self, name: str, kind: type[T]) -> T | None:
        value = self.left.pop(name, None)
        if value is None or isinstance(value, kind):
            return value
        raise FieldError(name, f"must be {_JSON_TYPES[kind]}")

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if name in _WITHOUT_BEARING or value == _ONLY_VALUE.get(name):
                continue
            only = f" other than as {json.dumps(_ONLY_VALUE[name])}" if name in _ONLY_VALUE else ""
            raise FieldError(name, f"is not supported{only}", "unsupported_parameter")


def read_request(body: bytes | bytearray, span_sampler_header: str | None) -> ChatRequest:
    fields = _Fields(_parse(body))
    messages, prefill = _messages(fields)
    provider = StructuredGenerateParams.load(
        present(**{name: fields.take(name, dict) for name in _PROVIDER_OPTIONS})
    )
    options = present(
        **{name: fields.left.pop(name, None) for name in _SAME_AS_SDK},
        **_tools(fields),
        max_tokens=_max_tokens(fields),
        schema=_schema(fields),
        thinking=_thinking(fields) or provider.thinking,
        prefill=prefill,
    )
    split_options(options)  # a bad setting need not wait in the queue
    eliza = _eliza_fields(fields, span_sampler_header, provider.token_trees)
    stream = fields.take("stream", bool)
    include_usage = _Fields(fields.take("stream_options", dict) or {}).take("include_usage", bool)
    repeated = 0 if fields.take("echo", bool) else len(prefill)
    fields.refuse_the_rest()
    return ChatRequest(messages, options, eliza, repeated, bool(stream), bool(include_usage))


def _parse(body: bytes | bytearray) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InputError("the body must be a JSON object")
    return value


def _messages(fields: _Fields) -> tuple[list[dict[str, Any]], str]:
    """The conversation, and the text of a last message that is to be continued."""
    messages = fields.take("messages", list)
    if not messages:
        raise FieldError("messages", "must hold at least one message")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or message.get("role") not in _ROLES:
            raise FieldError(f"messages[{index}]", f"needs one of the roles {', '.join(_ROLES)}")
    continues = bool(fields.take("continue_final_message", bool))
    if fields.take("add_generation_prompt", bool) == continues:
        raise FieldError("add_generation_prompt", "must be the opposite of continue_final_message")
    if not continues:
        return messages, ""
    match messages:
        case [*earlier, {"role": "assistant", "content": str(text), **rest}] if earlier:
            if not rest.get("tool_calls"):
                return earlier, text
    raise FieldError("continue_final_message", "needs a prompt, then an assistant's plain string")


def _max_tokens(fields: _Fields) -> int | None:
    names = [name for name in ("max_tokens", "max_completion_tokens") if name in fields.left]
    for name in names:
        check_number(name, fields.left[name], 1, float("inf"), whole=True)
    return min((fields.left.pop(name) for name in names), default=None)


def _schema(fields: _Fields) -> object:
    match fields.take("response_format", dict):
        case None:
            return None
        case {"type": "json_object", "schema": dict(schema)}:  # llama-server's form
            return schema
        case {"type": "text" | "json_object" as kind, **rest}:
            for key, value in rest.items():
                if value and "schema" in str(key).lower():
                    raise FieldError("response_format", f"of type {kind} would ignore its {key}")
            return {"type": "object"} if kind == "json_object" else None
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
    raise FieldError(
        "response_format",
        "must have the type text, json_object, or json_schema with an object at json_schema.schema",
    )


def _tools(fields: _Fields) -> dict[str, object]:
    tools, choice = fields.take("tools", list), fields.left.pop("tool_choice", None)
    switches = {name: fields.take(name, bool) for name in ("parallel_tool_calls", "withhold")}
    if tools:
        return {"tools": tools, "tool_choice": choice, **switches}
    if choice not in (None, "none", "auto"):
        raise FieldError("tool_choice", "needs tools")
    return {}


def _thinking(fields: _Fields) -> str | None:
    template = _Fields(fields.take("chat_template_kwargs", dict) or {})
    enabled, effort = template.take("enable_thinking", bool), fields.take("reasoning_effort", str)
    if template.left:
        raise FieldError(
            f"chat_template_kwargs.{min(template.left)}",
            "is not supported",
            "unsupported_parameter",
        )
    if effort not in (None, "none"):
        raise FieldError(
            "reasoning_effort", 'is not supported other than as "none"', "unsupported_parameter"
        )
    if enabled is None:
        return "off" if effort else None
    return "on" if enabled else "off"


def _eliza_fields(
    fields: _Fields, header: str | None, trees: TokenTreePayload | None
) -> ElizaFields:
    grammar = fields.take("grammar", str) or ""
    plan = fields.take("eliza_prefill_plan", dict)
    samplers = fields.left.pop("eliza_span_samplers", header)
    tree = fields.left.pop("eliza_token_tree", trees)
    trigger = _trigger(fields)
    if trigger and not grammar.strip():
        raise FieldError("grammar_lazy", "needs a grammar")
    return ElizaFields(
        grammar=grammar if grammar.strip() else None,
        trigger=trigger,
        after_prefill=fields.take("grammar_after_prefill", bool),
        plan=None if plan is None else PrefillPlan.load(plan),
        samplers=SpanSamplerPlan.load([] if samplers is None else samplers),
        trees=None if tree is None else TokenTreePayload.load(tree),
    )


def _trigger(fields: _Fields) -> str | None:
    triggers = fields.take("grammar_triggers", list) or []
    if not fields.take("grammar_lazy", bool):
        return None
    match triggers:
        case [{"type": kind, "value": str(word)}] if kind in _WORD_TRIGGERS and word:
            return check_text("grammar_triggers", word)
    raise FieldError("grammar_triggers", 'must hold exactly one trigger, of type "word" or 1')
