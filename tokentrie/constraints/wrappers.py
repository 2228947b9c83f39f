"""Matchers made from other matchers."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language, Matcher, after_tokens, union

_UNLABELLED: Final = -2
_MOST_HEALED_TOKENS: Final = 4


def take_back(prompt: list[int], vocabulary: Vocabulary) -> bytes:
    """Removes a few ordinary tokens from the end, never the first, and returns their text."""
    keep = len(prompt)
    while keep > max(1, len(prompt) - _MOST_HEALED_TOKENS) and vocabulary.piece(prompt[keep - 1]):
        keep -= 1
    taken = vocabulary.spell(prompt[keep:])
    del prompt[keep:]
    return taken


def heal(
    text: bytes, tokens: list[int], then: Matcher, vocabulary: Vocabulary
) -> tuple[int, Matcher]:
    """Takes back the last tokens of `text` if a longer token could cover them.

    A prompt that ends in the middle of a word is otherwise one that the model has never seen.
    Returns how many tokens stay, and a matcher that first spells the others again.
    """
    for kept in range(max(0, len(tokens) - _MOST_HEALED_TOKENS), len(tokens)):
        tail = vocabulary.spell(tokens[kept:])
        if text.endswith(tail) and vocabulary.starting_with(tail):
            healing = Healing(tuple(tokens[kept:]), then, vocabulary)
            if len(healing.allowed()) > 1:
                return kept, healing
    return len(tokens), then


class Healing:
    """The text of some tokens, then whatever `inner` allows. One token may cover the join."""

    may_end = finished = False

    def __init__(self, tokens: tuple[int, ...], inner: Matcher, vocabulary: Vocabulary) -> None:
        self._tokens, self._inner, self._vocabulary = tokens, inner, vocabulary
        self._text = vocabulary.spell(tokens)
        self._allowed: TokenSet | None = None

    @property
    def span(self) -> int:
        return self._inner.span

    def allowed(self) -> TokenSet:
        if self._allowed is None:
            vocabulary, size = self._vocabulary, len(self._text)
            rests = {
                token: vocabulary.piece(token)[size:]
                for token in vocabulary.starting_with(self._text)
            }
            openings = {
                first
                for first in {rest[:1] for rest in rests.values()}
                if self._inner.after_bytes(first)
            }
            legal = [
                token
                for token, rest in rests.items()
                if rest[:1] in openings and self._inner.after_bytes(rest)
            ]
            self._allowed = TokenSet([self._tokens[0], *legal], vocabulary.size)
        return self._allowed

    def after(self, token: int) -> Matcher | None:
        if token != self._tokens[0]:
            return (
                self.after_bytes(self._vocabulary.piece(token)) if token in self.allowed() else None
            )
        return (
            Healing(self._tokens[1:], self._inner, self._vocabulary)
            if self._tokens[1:]
            else self._inner
        )

    def after_bytes(self, data: bytes) -> Matcher | None:
        if data.startswith(self._text):
            return self._inner.after_bytes(data[len(self._text) :])
        if not self._text.startswith(data):
            return None
        rest = self._vocabulary.tokenize(self._text[len(data) :])
        return Healing(tuple(rest), self._inner, self._vocabulary)

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, end = self._inner.forced_run()
        if not run and not end.finished:
            return (), self
        vocabulary = self._vocabulary  # Special tokens cannot be spelled again as text.
        plain = [*takewhile(lambda t: vocabulary.piece(t) and t not in vocabulary.markers, run)]
        return (*vocabulary.tokenize(self._text + vocabulary.spell(plain)), *run[len(plain) :]), end


@dataclass(frozen=True, slots=True)
class Prefixed:
    """A text, and then a language."""

    text: str
    rest: Language
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        tokens = tuple(self.vocabulary.tokenize(self.text.encode()))
        return Healing(tokens, self.rest.start(), self.vocabulary)


class Wrapper:
    """Base of the matchers that end, and number their spans, as the one that they wrap does."""

    __slots__ = ()
    inner: Matcher

    @property
    def may_end(self) -> bool:
        return self.inner.may_end

    @property
    def finished(self) -> bool:
        return self.inner.finished

    @property
    def span(self) -> int:
        return self.inner.span


@dataclass(frozen=True, slots=True)
class OpenEnded(Wrapper):
    """Once the answer is whole, any illegal token ends it.

    Raw text does not stop with an end token: the model shows that it is done by going on.
    """

    inner: Matcher
    everything: TokenSet

    def allowed(self) -> TokenSet:
        return self.everything if self.inner.may_end else self.inner.allowed()

    def after(self, token: int) -> Matcher | None:
        inner = self.inner.after(token)
        return inner and OpenEnded(inner, self.everything)

    def after_bytes(self, data: bytes) -> Matcher | None:
        inner = self.inner.after_bytes(data)
        return inner and OpenEnded(inner, self.everything)

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, inner = self.inner.forced_run()
        return run, OpenEnded(inner, self.everything)


@dataclass(frozen=True, slots=True)
class EndedBy(Wrapper):
    """Once the answer is whole, one of the template's special tokens also ends it."""

    inner: Matcher
    token: int
    size: int
    """Of the vocabulary."""

    def allowed(self) -> TokenSet:
        ending = TokenSet([self.token] if self.inner.may_end else [], self.size)
        return union([self.inner.allowed(), ending], self.size)

    def after(self, token: int) -> Matcher | None:
        inner = None if token == self.token and self.inner.may_end else self.inner.after(token)
        return inner and EndedBy(inner, self.token, self.size)

    def after_bytes(self, data: bytes) -> Matcher | None:
        inner = self.inner.after_bytes(data)
        return inner and EndedBy(inner, self.token, self.size)

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, inner = self.inner.forced_run()
        return run, EndedBy(inner, self.token, self.size)


@dataclass(frozen=True, slots=True)
class Labelled:
    """A grammar that takes its span numbers from a skeleton, for as long as the two agree."""

    grammar: Language
    skeleton: Language

    def start(self) -> Matcher:
        return _LabelledMatcher(self.grammar.start(), self.skeleton.start())


@dataclass(frozen=True, slots=True)
class _LabelledMatcher(Wrapper):
    inner: Matcher
    labels: Matcher | None

    @property
    def span(self) -> int:
        return self.labels.span if self.labels else _UNLABELLED

    def allowed(self) -> TokenSet:
        return self.inner.allowed()

    def after(self, token: int) -> Matcher | None:
        inner = self.inner.after(token)
        return inner and _LabelledMatcher(inner, self.labels and self.labels.after(token))

    def after_bytes(self, data: bytes) -> Matcher | None:
        inner = self.inner.after_bytes(data)
        return inner and _LabelledMatcher(inner, self.labels and self.labels.after_bytes(data))

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, inner = self.inner.forced_run()
        return run, _LabelledMatcher(inner, after_tokens(self.labels, run))


@dataclass(frozen=True, slots=True)
class Both:
    """The texts that fit both a grammar and a skeleton, which numbers the spans."""

    grammar: Language
    skeleton: Language
    vocabulary: Vocabulary

    def start(self) -> Matcher:
        return _BothMatcher(self.grammar.start(), self.skeleton.start(), self.vocabulary)


@dataclass(frozen=True, slots=True)
class _BothMatcher:
    grammar: Matcher
    skeleton: Matcher
    vocabulary: Vocabulary

    @property
    def may_end(self) -> bool:
        return self.grammar.may_end and self.skeleton.may_end

    @property
    def finished(self) -> bool:
        return self.may_end and (self.grammar.finished or self.skeleton.finished)

    @property
    def span(self) -> int:
        return self.skeleton.span

    def allowed(self) -> TokenSet:
        return self.grammar.allowed() & self.skeleton.allowed()

    def after(self, token: int) -> Matcher | None:
        return self._at(self.grammar.after(token), self.skeleton.after(token))

    def after_bytes(self, data: bytes) -> Matcher | None:
        return self._at(self.grammar.after_bytes(data), self.skeleton.after_bytes(data))

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run = self.grammar.forced_run()[0] or self.skeleton.forced_run()[0]
        end = self.after_bytes(self.vocabulary.spell(run))
        return (run, end) if end else ((), self)

    def _at(self, grammar: Matcher | None, skeleton: Matcher | None) -> Matcher | None:
        return grammar and skeleton and _BothMatcher(grammar, skeleton, self.vocabulary)
