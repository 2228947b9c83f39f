"""The language of a request whose answer may be calls or a plain reply."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import NO_SPAN, Language, Matcher, union
from tokentrie.constraints.tools.calls import CallMatcher, Calls


class CallsOrReply(NamedTuple):
    calls: Calls
    reply: Language
    after_prose: bool
    """Whether calls may also follow the text of a reply."""

    def start(self) -> Matcher:
        reply, spelling = self.reply.start(), self.calls.spelling
        if spelling.reply_opening:
            reply = _Opening(spelling.reply_opening, reply, spelling.vocabulary)
        return _Undecided(self, self.calls.start(), reply)


@dataclass(frozen=True)
class _Undecided:
    language: CallsOrReply
    calls: CallMatcher
    reply: Matcher
    finished = False

    @property
    def may_end(self) -> bool:
        return self.reply.may_end

    @property
    def span(self) -> int:
        return self.reply.span

    def allowed(self) -> TokenSet:
        return self._allowed

    @cached_property
    def _allowed(self) -> TokenSet:
        size = self.language.calls.spelling.vocabulary.size
        return union([self.reply.allowed(), self.calls.allowed()], size)

    def after(self, token: int) -> Matcher | None:
        return self._past(self.calls.after(token), self.reply.after(token))

    def after_bytes(self, data: bytes) -> Matcher | None:
        if not data:
            return self
        return self._past(self.calls.after_bytes(data), self.reply.after_bytes(data))

    def _past(self, calls: CallMatcher | None, reply: Matcher | None) -> Matcher | None:
        if not reply or (calls and calls.has_begun):
            return calls
        if not calls and self.language.after_prose:
            calls = self.language.calls.start()
        return _Undecided(self.language, calls, reply) if calls else reply

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        return (), self


@dataclass(frozen=True)
class _Opening:
    """Tokens that are no part of the reply's text, and then the reply."""

    tokens: tuple[int, ...]
    reply: Matcher
    vocabulary: Vocabulary
    may_end = finished = False
    span = NO_SPAN

    def allowed(self) -> TokenSet:
        return TokenSet(self.tokens[:1], self.vocabulary.size)

    def after(self, token: int) -> Matcher | None:
        if token != self.tokens[0]:
            return None
        rest = self.tokens[1:]
        return _Opening(rest, self.reply, self.vocabulary) if rest else self.reply

    def after_bytes(self, data: bytes) -> Matcher | None:
        return self.reply.after_bytes(data) if data else self

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, end = self.reply.forced_run()
        return self.tokens + run, end


class Unmarked(NamedTuple):
    """Free text that does not start with `mark`."""

    text: Language
    mark: bytes
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        return _Unmarked(self.text.start(), self.mark, self.vocabulary)


@dataclass(frozen=True)
class _Unmarked:
    text: Matcher
    rest: bytes
    """What would complete the mark."""
    vocabulary: Vocabulary
    finished = False

    @property
    def may_end(self) -> bool:
        return self.text.may_end

    @property
    def span(self) -> int:
        return self.text.span

    def allowed(self) -> TokenSet:
        vocabulary, rest = self.vocabulary, self.rest
        markers = [each for each in vocabulary.markers if vocabulary.piece(each).startswith(rest)]
        marking = TokenSet([*vocabulary.starting_with(rest), *markers], vocabulary.size)
        return self.text.allowed() - marking

    def after(self, token: int) -> Matcher | None:
        text = self.text.after(token)
        return text and self._past(self.vocabulary.piece(token), text)

    def after_bytes(self, data: bytes) -> Matcher | None:
        text = self.text.after_bytes(data)
        return text and self._past(data, text)

    def _past(self, data: bytes, text: Matcher) -> Matcher | None:
        if data.startswith(self.rest):
            return None
        is_start = self.rest.startswith(data)
        return _Unmarked(text, self.rest[len(data) :], self.vocabulary) if is_start else text

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        return (), self
