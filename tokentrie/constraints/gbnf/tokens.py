"""The tokens that a grammar names, and a matcher that finds them in a text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.gbnf.syntax import Tokens
from tokentrie.constraints.matcher import Language, Matcher
from tokentrie.constraints.wrappers import Wrapper
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

_TRIES_PER_BYTE: Final = 16
_LONGEST_TOKEN: Final = 256


def named_ids(item: Tokens, vocabulary: Vocabulary) -> set[int]:
    """Those that are written down, whether or not `item` is negated."""
    if item.text:
        data = item.text.encode(errors="surrogatepass")
        found = (*vocabulary.markers, vocabulary.longest_token(data))
        ids = {token for token in found if token >= 0 and vocabulary.piece(token) == data}
        if not ids:
            raise ConstraintError(
                f"the grammar's {item.text!r:.80} is not one token that this model can write in "
                "an answer; put it in double quotes to match its text"
            )
        return ids
    if (last := max(ids[-1] for ids in item.ids)) >= vocabulary.size:
        raise ConstraintError(f"the grammar names the token {last}, which the model does not have")
    return {token for ids in set(item.ids) for token in ids}


def writable_ranges(item: Tokens, vocabulary: Vocabulary) -> list[range]:
    """Without control tokens and parts of characters, so that an answer is always text."""
    named = named_ids(item, vocabulary)
    ids = set(range(vocabulary.size)) - named if item.negated else named
    ranges: list[range] = []
    for token in sorted(ids.difference(vocabulary.end_tokens)):
        piece = vocabulary.piece(token)
        if piece and piece.decode(errors="ignore").encode() == piece:
            first = ranges.pop().start if ranges and ranges[-1].stop == token else token
            ranges.append(range(first, token + 1))
    if not ranges:
        raise ConstraintError(
            f"the grammar names the token {min(named)}, which is a control token or part of a "
            "character, and cannot stand in an answer"
        )
    return ranges


class WithTokens(NamedTuple):
    """An automaton follows a token only by its id, but prefills and `accepts` bring text."""

    inner: Language
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        return _Position(self.inner.start(), self.vocabulary)


class _Position(Wrapper):
    __slots__ = ("_vocabulary", "inner")

    def __init__(self, inner: Matcher, vocabulary: Vocabulary) -> None:
        self.inner, self._vocabulary = inner, vocabulary

    def allowed(self) -> TokenSet:
        return self.inner.allowed()

    def after(self, token: int) -> Matcher | None:
        inner = self.inner.after(token)
        return inner and _Position(inner, self._vocabulary)

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, inner = self.inner.forced_run()
        return run, _Position(inner, self._vocabulary)

    def after_bytes(self, data: bytes) -> Matcher | None:
        """Of the ways to split `data` into tokens, one that may end if it is found in time."""
        pending = [iter([(0, self.inner)])]
        best, tries = None, _TRIES_PER_BYTE * (len(data) + 1)
        while pending and (tries := tries - 1) and not (best and best.may_end):
            checkpoint()
            if not (move := next(pending[-1], None)):
                pending.pop()
            elif move[0] < len(data):
                pending.append(self._moves(data, *move))
            elif not best or move[1].may_end:
                best = move[1]
        return best and _Position(best, self._vocabulary)

    def _moves(self, data: bytes, at: int, position: Matcher) -> Iterator[tuple[int, Matcher]]:
        vocabulary = self._vocabulary
        markers = [
            each for each in vocabulary.markers if data.startswith(vocabulary.piece(each), at)
        ]
        tokens, rest = [], data[at : at + _LONGEST_TOKEN]
        while rest and (token := vocabulary.longest_token(rest)) >= 0:
            tokens.append(token)
            rest = vocabulary.piece(token)[:-1]
        # A marker's text is the marker wherever that may stand, and is not also spelled out.
        for token in [each for each in markers if position.after(each)] or tokens:
            if after := position.after(token):
                yield at + len(vocabulary.piece(token)), after
