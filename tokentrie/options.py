"""The keywords of `generate`, and their checks."""

from __future__ import annotations

import dataclasses
import datetime
import math
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias, TypedDict, Unpack

from tokentrie.checks import check_language, check_now, check_number, check_text, check_thresholds
from tokentrie.errors import InputError
from tokentrie.interrupts import Limits

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]] | Sequence[int]
Choices: TypeAlias = (
    Sequence[str | None] | Mapping[str, str | None] | Mapping[str | None, str | None]
)
"""Labels, perhaps with descriptions."""

MAX_STOPS: Final = 64
MAX_LOGPROBS: Final = 20
MAX_BIAS: Final = 100
MAX_BIASED_TOKENS: Final = 65_536
EFFORTS: Final = ("minimal", "low", "medium", "high", "xhigh", "max")


class ConstraintOptions(TypedDict, total=False):
    schema: object
    skeleton: object
    choices: Choices | None
    token_tree: object
    tree_mode: int | None
    regex: str | None
    grammar: str | None
    harness: object
    tools: Sequence[object] | None
    tool_choice: object
    parallel_tool_calls: bool | None


class Options(ConstraintOptions, total=False):
    """The keywords that `SDK.generate` describes. None always means the default."""

    constraint: Constraint | None
    task: object
    aliases: Mapping[str, Sequence[str]] | None
    examples: Sequence[object] | None
    system: str | None
    now: datetime.datetime | None
    language: str | None
    notes: bool | None
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    repeat_penalty: float | None
    logit_bias: Mapping[int, float] | None
    logprobs: int | None
    seed: int | None
    stop: str | Sequence[str] | None
    prefill: str | None
    span_samplers: object
    lazy: bool | str | None
    thinking: Literal["auto", "on", "off"] | None
    thinking_budget: int | None
    reasoning_effort: str | None
    raw: bool | None
    describe: bool | None
    balance: bool | None
    on_limit: Literal["raise", "close"] | None
    speculate: bool | None
    withhold: bool | None
    min_probability: float | Mapping[str, float] | None
    timeout: float | None
    cancel: threading.Event | None


class Request:
    """A prompt with options of its own, for `SDK.generate_many`.

    Args:
        prompt: As for `SDK.generate`.
        options: As for `SDK.generate`, but not `timeout` or `cancel`. They override the options
            that are given to `generate_many`.

    >>> samples = [Request("Name a fruit.", temperature=1, seed=seed) for seed in range(2)]
    >>> len(sdk.generate_many(samples, max_tokens=4))
    2
    """

    def __init__(self, prompt: Prompt, **options: Unpack[Options]) -> None:
        self.prompt, self.options = prompt, options


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    """The options that are not part of the constraint, checked and with defaults filled in."""

    examples: object = ()
    system: str | None = None
    now: datetime.datetime | None = None
    language: str | None = None
    notes: bool | None = None
    max_tokens: int = 2048
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    repeat_penalty: float = 1.0
    logit_bias: Mapping[int, float] | None = None
    logprobs: int | None = None
    seed: int | None = None
    stop: Sequence[str] = ()
    prefill: str = ""
    span_samplers: object = None
    lazy: bool | str = False
    thinking: str = "auto"
    thinking_budget: int = 512
    reasoning_effort: str | None = None
    raw: bool = False
    describe: bool = False
    balance: bool = True
    on_limit: str = "raise"
    speculate: bool = True
    withhold: bool = True
    min_probability: float | Mapping[str, float] | None = None
    timeout: float = math.inf
    cancel: threading.Event | None = None

    def __post_init__(self) -> None:
        check_number("max_tokens", self.max_tokens, 0 if self.raw else 1, math.inf, whole=True)
        check_number("thinking_budget", self.thinking_budget, 0, math.inf, whole=True)
        if self.reasoning_effort not in (None, *EFFORTS):
            raise InputError(f"reasoning_effort must be one of {', '.join(EFFORTS)}")
        check_number("temperature", self.temperature, 0, 1000)
        check_number("top_k", self.top_k, 0, 2**31 - 1, whole=True)
        check_number("top_p", self.top_p, 0, 1)
        check_number("min_p", self.min_p, 0, 1)
        check_number("frequency_penalty", self.frequency_penalty, -2, 2)
        check_number("presence_penalty", self.presence_penalty, -2, 2)
        check_number("repeat_penalty", self.repeat_penalty, 0.01, 100)
        if self.logit_bias is not None:
            object.__setattr__(self, "logit_bias", _checked_bias(self.logit_bias))
        if self.logprobs is not None:
            check_number("logprobs", self.logprobs, 0, MAX_LOGPROBS, whole=True)
        check_number("seed", 0 if self.seed is None else self.seed, -(2**63), 2**64 - 1, whole=True)
        Limits(self.timeout, self.cancel)
        check_text("system", "" if self.system is None else self.system)
        check_now(self.now)
        check_thresholds(self.min_probability)
        if not isinstance(self.notes, bool | None):
            raise InputError("notes must be one of True, False")
        if self.language is not None:
            check_language(self.language)
        check_text("prefill", self.prefill)
        if not isinstance(self.lazy, bool) and not check_text("lazy", self.lazy):
            raise InputError("lazy must be True, False or a trigger text")
        if isinstance(self.stop, str):
            object.__setattr__(self, "stop", (self.stop,))
        if not isinstance(self.stop, list | tuple) or len(self.stop) > MAX_STOPS:
            raise InputError(f"stop must be a string or a list of at most {MAX_STOPS}")
        if not all(check_text("stop", text) for text in self.stop):
            raise InputError("a stop string cannot be empty")
        for name, allowed in _CLOSED.items():
            if (
                not isinstance(value := getattr(self, name), type(allowed[0]))
                or value not in allowed
            ):
                raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}")


def _checked_bias(bias: object) -> dict[int, float]:
    if not isinstance(bias, Mapping) or len(bias) > MAX_BIASED_TOKENS:
        raise InputError(f"logit_bias must map up to {MAX_BIASED_TOKENS} token ids to numbers")
    for token, amount in bias.items():
        check_number("each token id of logit_bias", token, 0, math.inf, whole=True)
        check_number("each value of logit_bias", amount, -MAX_BIAS, MAX_BIAS)
    return dict(bias)


_CLOSED: Final[dict[str, tuple[object, ...]]] = {
    "thinking": ("auto", "on", "off"),
    "on_limit": ("raise", "close"),
    "raw": (True, False),
    "describe": (True, False),
    "balance": (True, False),
    "speculate": (True, False),
    "withhold": (True, False),
}
_DEFAULTS: Final = Settings()
_CONSTRAINT_KEYS: Final = {*ConstraintOptions.__optional_keys__, "constraint", "task", "aliases"}

_COMBINATIONS: Final = (
    {"constraint"},
    {"schema", "tools", "tool_choice", "parallel_tool_calls"},
    {"choices"},
    {"regex"},
    {"skeleton", "token_tree", "tree_mode"},
    {"harness", "token_tree", "tree_mode"},
    {"skeleton", "harness", "grammar"},
)


def go_together(given: Mapping[str, Any]) -> bool:
    if "task" in given:  # today's constraint may stand beside it
        return given.keys() - {"task", "aliases"} <= _COMBINATIONS[1]
    return any(given.keys() <= allowed for allowed in _COMBINATIONS)


def refuse_unknown(options: Mapping[str, Any], known: frozenset[str], listed: str = "") -> None:
    if unknown := options.keys() - known:
        listed = listed or ", ".join(sorted(known))
        raise InputError(f"unknown option {min(unknown)!r}; the options are {listed}")


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], Settings]:
    """The keywords that describe the constraint, and the rest."""
    refuse_unknown(options, Options.__optional_keys__)
    given = {name: value for name, value in options.items() if value is not None}
    constraint = {name: given.pop(name) for name in _CONSTRAINT_KEYS & given.keys()}
    return constraint, Settings(**given) if given else _DEFAULTS
