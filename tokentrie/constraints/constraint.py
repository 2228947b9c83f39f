"""A compiled constraint: a language, and how to describe, sample and read its answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language
from tokentrie.result import ToolCall


def undescribed(prompt: str) -> list[str]:
    return [prompt]


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Constraint:
    """Made by `SDK.compile`, for use with any SDK that has the same vocabulary."""

    vocabulary: Vocabulary
    language: Language
    load: Callable[[str], Any] = str
    describe: Callable[[str], Sequence[str]] = undescribed
    """The turns that stand for a string prompt: worked examples, if any, then the request."""
    argmax_spans: frozenset[int] = frozenset()
    """Where the best token is taken whatever the temperature."""
    sampled_spans: frozenset[int] = frozenset()
    """Where tokens are drawn, at temperature 1 if the request has none."""
    span_count: int = 0
    """Of the skeleton, if there is one."""
    any_spelling: Language | None = None
    """The same texts as `language`, if that insists on certain tokens."""
    choices: tuple[str, ...] = ()
    trigger: str = ""
    has_fields: bool = False
    is_free_text: bool = False
    """Whether an answer, unless it is a tool call, is good wherever it ends."""
    read_call: Callable[[str], ToolCall] | None = None
    """Set if the answer may be a tool call."""
    describe_tools: Callable[[], Sequence[str]] = tuple
    """Turns of the user and the assistant that go before any conversation."""

    def accepts(self, text: str) -> bool:
        """Whether `text` is a whole answer, laid out as the model would have to write it."""
        if not isinstance(text, str):
            return False
        start = (self.any_spelling or self.language).start()
        end = start.after_bytes(text.encode(errors="surrogatepass"))
        return end is not None and end.may_end
