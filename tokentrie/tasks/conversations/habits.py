"""What a task knows of conversations. Words are digests, since its file holds no examples."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The words that the examples use for one tool, or for the answer to a schema."""

    words: list[str] = field(default_factory=list)
    subject: list[str] = field(default_factory=list)
    """The frequent ones, such as "light", which tell what it acts on."""
    dictated: list[str] = field(default_factory=list)
    """The names of the fields that take whole sentences."""


@dataclass(frozen=True, slots=True)
class Habits:
    """What examples tell of how their conversations go."""

    tools: Mapping[str, Vocabulary] = field(default_factory=dict)
    marks: Collection[str] = ()
    """Learned cue words: those that only the follow-ups among the examples have."""
    has_exchanges: bool = False
    """Whether the heads have learned from many answers that took several turns."""
    ends_in_news: bool = True
    """Whether the last of those turns gives a value or agrees, as in a booking."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Habits:
        tools = {name: Vocabulary(**each) for name, each in data["tools"].items()}
        return cls(tools, [*data["marks"]], bool(data["has_exchanges"]), bool(data["ends_in_news"]))
