"""The language of a request with tools: a call, or a plain answer if one is allowed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language, Matcher
from tokentrie.constraints.tools.definitions import CALL_MARK, CALL_OPENING

_OPENING = CALL_OPENING.encode()


@dataclass(frozen=True, slots=True)
class CallOrAnswer:
    calls: Language
    """Each starts with `CALL_OPENING`."""
    plain: Language | None
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        return _Undecided(self, b"", self.plain.start()) if self.plain else self.calls.start()


@dataclass(frozen=True)
class _Undecided:
    """The text so far starts both `CALL_MARK` and a plain answer."""

    language: CallOrAnswer
    text: bytes
    plain: Matcher
    finished = False

    @property
    def may_end(self) -> bool:
        return self.plain.may_end

    @property
    def span(self) -> int:
        return self.plain.span

    def allowed(self) -> TokenSet:
        return self._allowed

    @cached_property
    def _allowed(self) -> TokenSet:
        vocabulary, at = self.language.vocabulary, len(self.text)
        tags = [t for t in vocabulary.markers if vocabulary.piece(t).startswith(CALL_MARK[at:])]
        marking = TokenSet([*vocabulary.starting_with(CALL_MARK[at:]), *tags], vocabulary.size)
        opening = [tag for tag in tags if _OPENING.startswith(vocabulary.piece(tag), at)]
        opening.append(vocabulary.tokenize(_OPENING[at:])[0])
        bitmask = bytearray((self.plain.allowed() - marking).bitmask())
        for token in opening:
            bitmask[token // 8] |= 1 << token % 8
        return TokenSet.from_bitmask(bytes(bitmask), vocabulary.size)

    def after(self, token: int) -> Matcher | None:
        if token not in self.allowed():
            return None
        return self._past(self.language.vocabulary.piece(token), self.plain.after(token))

    def after_bytes(self, data: bytes) -> Matcher | None:
        return self._past(data, self.plain.after_bytes(data)) if data else self

    def _past(self, data: bytes, plain: Matcher | None) -> Matcher | None:
        text = self.text + data
        if data and (plain is None or text.startswith(CALL_MARK)):
            return self.language.calls.start().after_bytes(text)
        if plain and CALL_MARK.startswith(text):
            return _Undecided(self.language, text, plain)
        return plain

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        return (), self
