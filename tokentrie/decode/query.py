"""How a job asks for logits. Jobs know tokens; only the engine knows what is cached."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Final, Protocol, TypeAlias, TypeVar

from tokentrie._mask import TokenSet
from tokentrie.result import Stats

T = TypeVar("T")

MAX_BRANCHES: Final = 39
MAX_LEAVES: Final = 12
MAX_BRANCH_TOKENS: Final = 64


class Branch(Protocol):
    """Tokens that may follow the query's own, or those of another branch."""

    @property
    def tokens(self) -> Sequence[int]: ...

    @property
    def parent(self) -> int:
        """An index into the query's branches, or -1."""

    @property
    def wanted(self) -> TokenSet | None:
        """The logits that will be read after the last token."""


@dataclass(slots=True)
class Query:
    tokens: list[int]
    """The whole sequence so far, prompt included."""
    wanted: TokenSet | None
    stats: Stats
    branches: Sequence[Branch] = ()
    """In depth-first order, and within the three limits above."""

    @property
    def size(self) -> int:
        """In tokens, with the branches."""
        return len(self.tokens) + branch_tokens(self.branches)

    @property
    def resumable(self) -> list[int]:
        """The tokens that may come from a cache: one must be evaluated again for its logits."""
        return self.tokens if self.wanted is None else self.tokens[:-1]


Rows: TypeAlias = list[memoryview]
"""The logits for each `wanted` of a query, in order. They are valid until the job next yields."""

Job: TypeAlias = Generator[Query | None, Rows, T]
"""It runs on the scheduler's thread. One that has other work there yields None between steps."""


def branch_tokens(branches: Sequence[Branch]) -> int:
    return sum(len(branch.tokens) for branch in branches)


def common_length(left: list[int], right: list[int]) -> int:
    low, high = 0, min(len(left), len(right))
    if left[:high] == right[:high]:
        return high
    while low < high:  # comparing slices runs in C
        middle = (low + high + 1) // 2
        low, high = (middle, high) if left[low:middle] == right[low:middle] else (low, middle - 1)
    return low
