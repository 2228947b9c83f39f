"""The matcher that runs llguidance beside one of our automata.

The automaton accepts more than the constraint does. It names the spans, caps digits, keeps control
tokens out and answers what it can without llguidance. A text must satisfy both.
"""

from __future__ import annotations

import threading
from functools import lru_cache, partial
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton, State
from tokentrie.constraints.guidance.llg import FIRST_STEP, Cursor, Step, tokenizer_for
from tokentrie.constraints.matcher import FREE_SPAN, NO_SPAN
from tokentrie.constraints.schema.lowering import LIMITED_CHOICE, LIMITED_TEXT
from tokentrie.errors import ConstraintError

_KEPT_SETS: Final = 128
_KEPT_STATES: Final = 512
_KEPT_CURSORS: Final = 8
_LONGEST_TAIL: Final = 64
_PUBLIC_SPANS: Final = {LIMITED_TEXT: FREE_SPAN, LIMITED_CHOICE: NO_SPAN}


def _longer_tokens(vocabulary: Vocabulary, tail: bytes) -> TokenSet:
    tokens = vocabulary.starting_with(tail)
    return TokenSet([token for token in tokens if vocabulary.piece(token) != tail], vocabulary.size)


class _Answers:
    """What llguidance has said about a position."""

    __slots__ = ("allowed", "run", "shared")

    def __init__(self, *, shared: bool) -> None:
        self.shared = shared
        self.allowed: TokenSet | None = None
        self.run: tuple[int, ...] | None = None


class LockstepLanguage:
    """With `local` (see `Lowering`), positions outside limited spans share their answers."""

    def __init__(
        self, lark: str, automaton: Automaton, vocabulary: Vocabulary, *, local: bool
    ) -> None:
        self._local = local
        self._shared: dict[TokenSet, _Answers] = {}
        self.vocabulary = vocabulary
        self.longer_tokens = lru_cache(_KEPT_SETS)(partial(_longer_tokens, vocabulary))
        self.idle_cursors: list[Cursor] = []
        self._automaton = automaton
        self._new_cursor = partial(Cursor, tokenizer_for(vocabulary), lark)
        self.start().allowed()  # An empty language fails here, not in the middle of a request.

    def start(self) -> LockstepMatcher:
        try:
            cursor = self.idle_cursors.pop()
        except IndexError:
            cursor = self._new_cursor()
        return LockstepMatcher(_Lease(self, cursor), self._automaton.start(), FIRST_STEP)

    def answers(self, state: State) -> _Answers:
        if not self._local or state.span in _PUBLIC_SPANS:
            return _Answers(shared=False)
        key = state.allowed()  # Each state keeps a set of its own, and sets compare by identity.
        answers = self._shared.get(key)
        if answers is None:
            if len(self._shared) >= _KEPT_STATES:
                self._shared.clear()
            answers = self._shared[key] = _Answers(shared=True)
        return answers


class _Lease:
    """A cursor for as long as one answer needs it, so that answers do not move each other's."""

    __slots__ = ("cursor", "language", "lock")

    def __init__(self, language: LockstepLanguage, cursor: Cursor) -> None:
        self.language, self.cursor, self.lock = language, cursor, threading.Lock()

    def __del__(self) -> None:
        if len(self.language.idle_cursors) < _KEPT_CURSORS:
            self.language.idle_cursors.append(self.cursor)


class LockstepMatcher:
    __slots__ = ("_answers", "_lease", "_state", "_step")

    def __init__(self, lease: _Lease, state: State, step: Step) -> None:
        self._lease, self._state, self._step = lease, state, step
        self._answers = lease.language.answers(state)

    @property
    def may_end(self) -> bool:
        if not self._state.may_end:
            return False
        with self._lease.lock:
            return self._lease.cursor.is_accepting(self._step)

    @property
    def finished(self) -> bool:
        end_tokens = self._lease.language.vocabulary.end_tokens
        return self.may_end and (self._state.finished or len(self.allowed()) == len(end_tokens))

    @property
    def span(self) -> int:
        span = self._state.span
        return _PUBLIC_SPANS.get(span, span)

    @property
    def place(self) -> _Answers | None:
        return self._answers if self._answers.shared else None

    def allowed(self) -> TokenSet:
        if self._answers.allowed is None:
            lease, ours = self._lease, self._state.allowed()
            with lease.lock:
                bitmask = lease.cursor.bitmask(self._step)
            allowed = ours & TokenSet.from_bitmask(bitmask, lease.language.vocabulary.size)
            if not len(allowed) and not self.may_end:
                raise ConstraintError("no text that the model can write satisfies the constraint")
            self._answers.allowed = ours if len(allowed) == len(ours) else allowed
        return self._answers.allowed

    def after(self, token: int) -> LockstepMatcher | None:
        state = self._state.after(token)
        if state is None or not (self._answers.shared or self._answers.allowed is not None):
            return self._advance(state, [token])
        return self._past((token,), state) if token in self.allowed() else None

    def after_bytes(self, data: bytes) -> LockstepMatcher | None:
        first = self._lease.language.vocabulary.size
        tokens = [first + byte for byte in data]
        return self._advance(self._state.after_bytes(data), tokens) if data else self

    def _advance(self, state: State | None, tokens: list[int]) -> LockstepMatcher | None:
        if state is None:
            return None
        with self._lease.lock:
            step = self._lease.cursor.advance(self._step, tokens)
        return step and LockstepMatcher(self._lease, state, step)

    def forced_run(self) -> tuple[tuple[int, ...], LockstepMatcher]:
        # What the automaton forces, every answer has. llguidance may force more.
        tokens, state = self._state.forced_run()
        end = self._past(tokens, state)
        if end._answers.run is None:
            end._answers.run = end._llguidance_run()
        if not (more := end._answers.run):
            return tokens, end
        after = state.after_bytes(self._lease.language.vocabulary.spell(more))
        assert after
        return tokens + more, end._past(more, after)

    def _past(self, tokens: tuple[int, ...], state: State) -> LockstepMatcher:
        return LockstepMatcher(self._lease, state, self._step.then([*tokens])) if tokens else self

    def _llguidance_run(self) -> tuple[int, ...]:
        with self._lease.lock:
            forced = self._lease.cursor.forced_bytes(self._step)
        if not forced:
            return ()
        vocabulary = self._lease.language.vocabulary
        return tuple(vocabulary.tokenize_start(forced, self._settled_length(forced)))

    def _settled_length(self, forced: bytes) -> int:
        """How much of `forced` lies before any legal token that could run past its end."""
        for start in range(max(0, len(forced) - _LONGEST_TAIL), len(forced)):
            longer = self._lease.language.longer_tokens(forced[start:])
            position = self.after_bytes(forced[:start]) if len(longer) else None
            if position and len(longer & position.allowed()):
                return start
        return len(forced)
