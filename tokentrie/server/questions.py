"""What a request asks of the SDK, from the fields that the three routes share."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from tokentrie.checks import check_number, parse_now
from tokentrie.constraints.payload import present
from tokentrie.eliza.server_fields import ElizaFields
from tokentrie.errors import FieldError
from tokentrie.options import EFFORTS, MAX_BIAS, MAX_LOGPROBS, Prompt, split_options
from tokentrie.server.eliza_fields import read_eliza_fields, read_provider_options
from tokentrie.server.fields import Fields

_SAME_AS_SDK: Final = (
    *("temperature", "top_p", "min_p", "seed", "stop", "on_limit"),
    *("frequency_penalty", "presence_penalty", "language", "notes", "min_probability"),
    *("aliases", "choices"),
)
_LIMITS: Final = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict")
_THINKING_BUDGETS: Final = dict(zip(EFFORTS, (64, 256, 512, 2048, 8192, 8192), strict=True))


@dataclass(frozen=True, slots=True)
class Question:
    prompts: Sequence[Prompt]
    """One for each answer."""
    options: dict[str, Any]
    """For `generate`, apart from those that `eliza` gives."""
    eliza: ElizaFields
    stream: bool


def read_question(fields: Fields, prompts: Sequence[Prompt], **own: object) -> Question:
    """`own` holds the options that only this route reads. Fields that are left are refused."""
    provider = read_provider_options(fields)
    top_k, repeat = fields.pop("top_k"), fields.pop("repetition_penalty")
    shared = present(
        **{name: fields.pop(name) for name in _SAME_AS_SDK},
        top_k=0 if top_k == -1 else top_k,
        repeat_penalty=fields.left.pop("repeat_penalty", repeat),
        logit_bias=_logit_bias(fields.pop("logit_bias")),
        max_tokens=_max_tokens(fields, 0 if own.get("raw") else 1),
        now=parse_now(fields.pop("now")),
        thinking=provider.thinking,
    )
    options = shared | present(**own)
    split_options(options)  # a bad setting need not wait in the queue
    eliza = read_eliza_fields(fields, provider.token_trees)
    stream = bool(fields.take("stream", bool))
    fields.refuse_the_rest()
    return Question(prompts, options, eliza, stream)


def _max_tokens(fields: Fields, least: int) -> int | None:
    limits = {name: fields.pop(name) for name in _LIMITS if name in fields.left}
    limits = {name: sys.maxsize if limit == -1 else limit for name, limit in limits.items()}
    for name, limit in limits.items():
        check_number(name, limit, least, math.inf, whole=True)
    return min(limits.values(), default=None)


def _logit_bias(given: Any) -> dict[int, Any] | None:
    """llama-server also takes a list of pairs, and false for a ban."""
    if given is None:
        return None
    try:
        pairs = dict(given).items()
        return {int(str(token)): -MAX_BIAS if bias is False else bias for token, bias in pairs}
    except (TypeError, ValueError):
        raise FieldError("logit_bias", "must map token ids to numbers") from None


def read_logprobs(fields: Fields, *, wanted: bool) -> int | None:
    count: int = fields.left.pop("top_logprobs", 0)
    check_number("top_logprobs", count, 0, MAX_LOGPROBS, whole=True)
    return count if wanted or count else None


def read_format(fields: Fields, name: str) -> dict[str, object]:
    """Chat nests the schema in `json_schema`; Responses and llama-server put it beside the type."""
    describe = fields.take("describe", bool) is not False
    match fields.take(name, dict):
        case None:
            return {}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema), **rest}} | {
            "type": "json_schema" | "json_object",
            "schema": dict(schema),
            **rest,
        }:
            if not isinstance(purpose := rest.get("description") or "", str):
                raise fields.error(name, "must have a string as its description")
            if purpose and purpose != (own := schema.get("description", "")):
                schema = schema | {"description": f"{purpose} {own or ''}".strip()}
            return {"schema": schema, "describe": describe}
        case {"type": "text" | "json_object" as kind, **rest}:
            for key, value in rest.items():
                if value and "schema" in str(key).lower():
                    raise fields.error(name, f"of type {kind} would ignore its {key}")
            return {"schema": {"type": "object"}} if kind == "json_object" else {}
    raise fields.error(name, "must have the type text, json_object, or json_schema with a schema")


def read_tools(fields: Fields) -> dict[str, object]:
    tools, choice = fields.take("tools", list), fields.pop("tool_choice")
    switches = {name: fields.take(name, bool) for name in ("parallel_tool_calls", "withhold")}
    match choice:
        case {"allowed_tools": {"mode": mode, "tools": list(allowed)}} | {
            "type": "allowed_tools",
            "mode": mode,
            "tools": list(allowed),
        }:
            names = {*map(_name_of, allowed)}
            if isinstance(least := fields.left.get("min_probability"), dict):
                hidden = {*map(_name_of, tools or ())} - names
                fields.left["min_probability"] = {k: p for k, p in least.items() if k not in hidden}
            tools, choice = [tool for tool in tools or () if _name_of(tool) in names], mode
    if tools:
        return {"tools": tools, "tool_choice": choice, **switches}
    if choice not in (None, "none", "auto"):
        raise FieldError("tool_choice", "needs tools")
    return {}


def _name_of(tool: object) -> str | None:
    match tool:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    return None


def read_thinking(fields: Fields, effort: str | None) -> dict[str, object]:
    template = fields.inside("chat_template_kwargs")
    enabled = template.take("enable_thinking", bool)
    template.refuse_the_rest()
    if effort not in (None, "none", *EFFORTS):
        raise FieldError("reasoning_effort", f"must be one of none, {', '.join(EFFORTS)}")
    if enabled is None and effort == "none":
        enabled = False
    return {
        "thinking": None if enabled is None else "on" if enabled else "off",
        "thinking_budget": _THINKING_BUDGETS.get(effort or ""),
        "reasoning_effort": None if effort == "none" else effort,
    }
