"""The matcher that keeps a key, or an item of a set, from coming twice.

An automaton would need a state for each subset of the entries. So it allows any of them at any
time, and this wrapper takes away the tokens that repeat one, that close an object before its
required keys, or that lead to a place where only a repeat could follow.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language, Matcher, place_of
from tokentrie.constraints.repeats.entry_rules import Repeats
from tokentrie.constraints.repeats.ledger import Ledger
from tokentrie.constraints.wrappers import Wrapper
from tokentrie.interrupts import checkpoint

_SEARCH_ORDER: Final = [
    bytes((byte,)) for byte in dict.fromkeys(b'1a"],23456789 ' + bytes(range(0x20, 0xF5)))
]
_SPARE_STEPS: Final = 256  # of a search, beyond those along earlier entries
_FEW_TOKENS: Final = 2048  # Numbers, dates and identifiers allow fewer, and free text far more.
_LONGEST_TOKEN: Final = 256
_STRUCTURE: Final = re.compile(rb'["\\,\]}]')


class _Marks(NamedTuple):
    """The tokens that could bear on entries, by what they contain."""

    structure: TokenSet
    quote_or_escape: TokenSet
    two_quotes: TokenSet
    twins: dict[bytes, list[int]]
    """The pieces that several tokens have."""


_marks: Final[WeakKeyDictionary[Vocabulary, _Marks]] = WeakKeyDictionary()


def _marks_of(vocabulary: Vocabulary) -> _Marks:
    if (marks := _marks.get(vocabulary)) is None:
        tokens: defaultdict[bytes, list[int]] = defaultdict(list)
        for token in range(vocabulary.size):
            tokens[vocabulary.piece(token)].append(token)
        found = {
            token: piece for piece in filter(_STRUCTURE.search, tokens) for token in tokens[piece]
        }
        quoted = [token for token, piece in found.items() if b'"' in piece or b"\\" in piece]
        twice = [token for token in quoted if found[token].count(b'"') > 1]
        marks = _marks[vocabulary] = _Marks(
            TokenSet(list(found), vocabulary.size),
            TokenSet(quoted, vocabulary.size),
            TokenSet(twice, vocabulary.size),
            {piece: same for piece, same in tokens.items() if len(same) > 1},
        )
    return marks


class NoRepeats(NamedTuple):
    inner: Language
    repeats: Repeats
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        ledger = Ledger(self.repeats.shape, self.repeats.rulebook)
        return _Position(self, self.inner.start(), ledger)


class _Position(Wrapper):
    __slots__ = ("_allowed", "_language", "_ledger", "inner")

    def __init__(self, language: NoRepeats, inner: Matcher, ledger: Ledger) -> None:
        self._language, self.inner, self._ledger = language, inner, ledger
        self._allowed: TokenSet | None = None

    @property
    def place(self) -> Hashable | None:
        inner = place_of(self.inner)
        return inner and (inner, self._ledger.gist())

    def allowed(self) -> TokenSet:
        if self._allowed is None:
            vocabulary, allowed = self._language.vocabulary, self.inner.allowed()
            barred = [token for token in self._suspects(allowed) if self._is_barred(token)]
            self._allowed = allowed - TokenSet(barred, vocabulary.size) if barred else allowed
        return self._allowed

    def after(self, token: int) -> Matcher | None:
        inner = self.inner.after(token)
        return inner and self._past(self._language.vocabulary.piece(token), inner)

    def after_bytes(self, data: bytes) -> Matcher | None:
        inner = self.inner.after_bytes(data)
        return inner and self._past(data, inner)

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, inner = self.inner.forced_run()
        end = self._past(self._language.vocabulary.spell(run), inner) if run else None
        return (run, end) if end else ((), self)

    def _past(self, data: bytes, inner: Matcher) -> _Position | None:
        ledger = self._ledger.after(data, self.inner)
        if ledger is None or (ledger.is_at_risk() and not self._has_way_out(ledger, inner)):
            return None
        return _Position(self._language, inner, ledger)

    def _is_barred(self, token: int) -> bool:
        if token in self._language.vocabulary.end_tokens:
            return False
        ledger = self._ledger.after(self._language.vocabulary.piece(token), self.inner)
        if ledger is None or not ledger.is_at_risk():
            return ledger is None
        inner = self.inner.after(token)
        return inner is None or not self._has_way_out(ledger, inner)

    def _suspects(self, allowed: TokenSet) -> Iterable[int]:
        """The few of the allowed tokens that `_is_barred` could object to."""
        ledger, marks = self._ledger, _marks_of(self._language.vocabulary)
        container = ledger.container
        in_entry = container is not None and container.awaits_entry
        if not self._language.repeats.may_run_out:
            return allowed & (marks.quote_or_escape if in_entry else marks.two_quotes)
        suspects = allowed & (marks.quote_or_escape if ledger.in_string else marks.structure)
        if not container:
            return suspects
        is_scarce = in_entry and container.rules.may_run_out and bool(container.seen)
        if not (is_scarce or ledger.item_may_repeat()):
            return suspects
        is_spelled = is_scarce and container.rules.has_spellings and len(allowed) <= _FEW_TOKENS
        if is_spelled or not ledger.in_string or (ledger.in_escape and ledger.is_at_risk()):
            return allowed
        return {*suspects, *(token for token in self._retracing() if token in allowed)}

    def _retracing(self) -> Iterator[int]:
        """The tokens that go on along an earlier entry."""
        vocabulary = self._language.vocabulary
        for rest in {rest[:_LONGEST_TOKEN] for rest in self._ledger.ways_to_repeat()}:
            while rest and (token := vocabulary.longest_token(rest)) >= 0:
                piece = vocabulary.piece(token)
                yield from _marks_of(vocabulary).twins.get(piece, (token,))
                rest = piece[:-1]

    def _has_way_out(self, ledger: Ledger, inner: Matcher) -> bool:
        """Whether the entry under way, or the one that a comma promised, can be a new one."""
        container = ledger.container
        assert container
        gaps = [b""] if ledger.scalar else [b" ", b""]
        choices = container.rules.choices
        if choices is not None and next(ledger.ways_to_repeat_outside(), None) is None:
            start = ledger.scalar
            return any(
                inner.after_bytes(gap + text[len(start) :])
                for text, identity in choices.items()
                if text.startswith(start) and not container.holds(identity)
                for gap in gaps
            )
        rests = list(ledger.ways_to_repeat())
        # Most often an earlier entry with another end will do, so the search starts there.
        moves = [gap + rest[:-1] for rest in rests[-1:] for gap in gaps]
        pending = [(ledger, inner, _SEARCH_ORDER), (ledger, inner, list(filter(None, moves)))]
        # Only where a number's digits have ceased to count can the steps run out.
        steps = _SPARE_STEPS + 2 * sum(map(len, rests))
        while pending and (steps := steps - 1):
            checkpoint()
            ledger, inner, moves = pending.pop()
            for data in moves:
                if (moved := inner.after_bytes(data)) and (noted := ledger.after(data, inner)):
                    if not noted.is_at_risk():
                        return True
                    forced = noted.container and noted.container.record and moved.forced_run()[0]
                    onward = [self._language.vocabulary.spell(forced)] if forced else _SEARCH_ORDER
                    pending.append((noted, moved, onward))
        return False
