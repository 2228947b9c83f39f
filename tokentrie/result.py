"""What a request returns."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from tokentrie.events import CallEvent, FieldEvent, Logprob, Reasoning, Text

Source: TypeAlias = tuple[int, int] | tuple[int, int, int]
"""A start and an end in the user's last message, or in the message whose index follows them."""


@dataclass(slots=True)
class Stats:
    """The counts and times of one request, in `Result.stats`.

    Attributes:
        prompt_tokens: The length of the prompt.
        reused_tokens: Prompt tokens that had been evaluated before.
        forced_tokens: Tokens of the answer about which the constraint left no choice.
        sampled_tokens: Tokens that the model chose.
        reasoning_tokens: Those of the forced and sampled tokens that were reasoning.
        drafted_tokens: Tokens that speculative decoding guessed.
        accepted_tokens: Those of the guesses that were right.
        passes: Forward passes of the model.
        first_token_seconds: The time from the call to the model's first decision.
        model_seconds: The time spent in the model.
        total_seconds: The time from the call to its result.
        kernels: The names of tokentrie's kernels that run this model, such as "matmul-avx2". It
            is empty if llama.cpp's own run all of it, and ends in "matmul-stock" or
            "attention-stock" if they run a part.
        threads: The number of threads used.
    """

    prompt_tokens: int = 0
    reused_tokens: int = 0
    forced_tokens: int = 0
    sampled_tokens: int = 0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    passes: int = 0
    first_token_seconds: float = 0.0
    model_seconds: float = 0.0
    total_seconds: float = 0.0
    kernels: tuple[str, ...] = ()
    threads: int = 0
    reasoning_tokens: int = 0


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call for your program to make. It may go into a later assistant message's `tool_calls`.

    Attributes:
        id: The `tool_call_id` for the message with the tool's result.
        name: The name of the tool.
        arguments: The keyword arguments, in a Python function's own types.
    """

    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class WithheldCall(ToolCall):
    """A call that should not be made as it stands. Ask the user about its `fields`.

    Attributes:
        id, name: As for a `ToolCall`.
        arguments: Those that were understood, as JSON data.
        reason: "not_asked" if the user did not ask for the call, "missing" if the text lacks a
            required value, "unknown" if it has other words in its place, "out_of_range" if the
            schema forbids its value, or "unsure" if the call is below `min_probability`.
        fields: The names of the arguments at fault.
    """

    reason: str
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Result:
    """The answer to a request.

    Attributes:
        value: The answer as the schema's type, a choice, a parsed skeleton, or else the text.
            It is None if the answer is a tool call.
        text: The answer as it was written.
        finish_reason: "stop", "tool_calls", or "length" if the token limit ended the answer.
        probability: The chance that the whole answer is right, or None for free text. Only a
            task's is calibrated.
        confidence: For each enum and boolean field, its value's probability among the legal ones.
        sources: For each quoted field, its (start, end) in the user's last message. A third
            number, if there is one, is the index of an earlier message that it comes from.
        tool_calls: A `ToolCall` for each call to make.
        withheld_calls: A `WithheldCall` for each call that was held back.
        reasoning: What the model thought before it answered.
        prose: What it wrote before a lazy request's trigger, or before a tool call.
        logprobs: A `Logprob` for each token of `prose` and `text`, if the request asks for them.
        stats: The request's token counts and times.

    >>> result = sdk.generate("My bill is too high", choices=["billing", "shipping"])
    >>> result.value, result.finish_reason, result.probability > 0.5
    ('billing', 'stop', True)
    """

    value: Any
    text: str
    finish_reason: Literal["stop", "length", "tool_calls"]
    stats: Stats
    confidence: dict[str, float] = field(default_factory=dict)
    reasoning: str = ""
    prose: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    probability: float | None = None
    sources: dict[str, Source] = field(default_factory=dict)
    withheld_calls: tuple[WithheldCall, ...] = ()
    logprobs: tuple[Logprob, ...] = ()


Event: TypeAlias = Text | Reasoning | FieldEvent | CallEvent | Result
