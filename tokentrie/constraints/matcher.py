"""The only view of a constraint that the decode loop has."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Final, Protocol

from tokentrie._mask import TokenSet

NO_SPAN: Final = -1
"""The span of a decision about structure, or in a schema about an enum, number or boolean."""

FREE_SPAN: Final = 0
"""The span of free text, in constraints that do not number their spans as skeletons do."""


class Matcher(Protocol):
    """A position in a constraint.

    Matchers are immutable: advancing returns another one, so keeping a reference is both a fork
    and a way to roll back.
    """

    @property
    def may_end(self) -> bool:
        """Whether the text so far is a whole answer."""

    @property
    def finished(self) -> bool:
        """Whether the text so far is a whole answer that nothing can extend."""

    @property
    def span(self) -> int:
        """The span in which the next decision falls."""

    def allowed(self) -> TokenSet:
        """The tokens that may come next, with the end-of-text tokens if `may_end`."""

    def after(self, token: int) -> Matcher | None:
        """The position after a token; None if it is illegal here or ends the text."""

    def after_bytes(self, data: bytes) -> Matcher | None:
        """The position after these bytes; None if no answer continues that way."""

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        """The tokens that need no decision, as the model would spell them, and the position after.

        A tail that a longer legal token could cover is held back.
        """


class Language(Protocol):
    """A constraint compiled for one vocabulary. Safe to share between requests and threads."""

    def start(self) -> Matcher:
        """The position before the first byte of an answer."""


def after_tokens(matcher: Matcher | None, tokens: Iterable[int]) -> Matcher | None:
    for token in tokens:
        matcher = matcher and matcher.after(token)
    return matcher


def place_of(matcher: Matcher) -> Hashable | None:
    """Equal only for positions from which the same texts follow. None if a matcher cannot tell."""
    return getattr(matcher, "place", None)


def union(sets: Sequence[TokenSet], vocabulary_size: int) -> TokenSet:
    filled = [each for each in sets if len(each)]
    if len(filled) < 2:
        return (filled or sets)[0]
    bits = 0
    for each in filled:
        bits |= int.from_bytes(bitmask := each.bitmask(), "little")
    return TokenSet.from_bitmask(bits.to_bytes(len(bitmask), "little"), vocabulary_size)
