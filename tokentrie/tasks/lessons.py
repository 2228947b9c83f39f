"""What a task keeps so that it can be taught."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from tokentrie.examples.pairs import Example
from tokentrie.json_data import as_data


class Lessons(NamedTuple):
    examples: list[dict[str, Any]]
    """As `learn` takes them, in plain JSON. The newest corrections come first."""
    descriptions: Mapping[str, str]
    """The descriptions of the choices, if they have any."""
    taught: int = 0
    """How many are corrections."""
    patched: int = 0
    """How many of those came after the heads were last fitted."""

    def packed(self) -> bytes:
        """As bytes, which no caller can change, and a device that only answers never parses."""
        return json.dumps(self).encode()

    @classmethod
    def unpacked(cls, data: bytes) -> Lessons:
        return cls(*json.loads(data))


def as_lessons(examples: Iterable[Example], now: datetime) -> list[dict[str, Any]]:
    """Sound examples as plain JSON. Each keeps the time at which it was learned."""
    return [
        {"text": as_data(text), "expected": as_data(expected), "now": (own or now).isoformat()}
        for text, expected, own in examples
    ]
