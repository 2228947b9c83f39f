"""Finds a short way to finish an answer, through the Matcher protocol alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher

_BRACKETS: Final = b"}])"
_PREFERENCE: Final = bytes(
    dict.fromkeys(b'"}]),0123456789n[{ ta' + bytes(range(0x21, 0x7F)) + bytes(range(256)))
)
_MOST_CHOICES: Final = 4096  # in one search
_MOST_RIVALS: Final = 64  # with more legal bytes than this, a position is in free text
_RUT: Final = 8  # uses of one byte, after which others go first


class Ending:
    """Tokens that complete the answer from where it stands, kept within its budget."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens: list[int] = []
        self._vocabulary = vocabulary
        spelled = (vocabulary.longest_token(bytes((byte,))) for byte in _PREFERENCE)
        self._bytes = [token for token in spelled if token >= 0]
        self._brackets = {vocabulary.longest_token(bytes((byte,))) for byte in _BRACKETS}
        self._tilde = vocabulary.longest_token(b"~")
        self._choices_left = 0

    def find(self, matcher: Matcher, room: int, *, thorough: bool = False) -> bool:
        """Whether it found one of at most `room` tokens. If not, the old one stays."""
        self._choices_left = _MOST_CHOICES
        if room < 0 or (steps := self._walk(matcher)) is None:
            return False
        for candidate in self._improving(matcher, steps) if thorough else [steps]:
            joined = self._join(candidate)
            for tokens in (joined, candidate):  # a token tree accepts only its own spelling
                if len(tokens) <= room and _is_legal(matcher, tokens):
                    self.tokens = tokens
                    return True
        return False

    def survives(self, step: list[int], after: Matcher, room: int) -> bool:
        """Whether `step`, which leads to `after`, and then an ending fit in `room` tokens."""
        if self.tokens[: len(step)] == step:
            del self.tokens[: len(step)]
            return True
        return self.find(after, room - len(step))

    def _join(self, steps: list[int]) -> list[int]:
        return self._vocabulary.tokenize(self._vocabulary.spell(steps))

    def _walk(self, matcher: Matcher) -> list[int] | None:
        """Byte by byte: closers if possible, or else the least that leads to them."""
        steps: list[int] = []
        uses: Counter[int] = Counter()  # since the last progress, so that a loop is left at last
        while self._choices_left > 0:
            self._choices_left -= 1
            run, matcher = matcher.forced_run()
            steps += run
            if matcher.may_end:
                return steps
            if run:
                uses.clear()
            order = self._bytes
            if max(uses.values(), default=0) >= _RUT:
                order = sorted(order, key=uses.__getitem__)
            move = next(_moves(matcher, order), None) or next(
                _moves(matcher, matcher.allowed()), None
            )
            if move is None:
                return None
            token, after = move
            if token in self._brackets and not matcher.after(self._tilde):  # not mere text
                uses.clear()
            elif not uses[token] and after.after(token):  # a loop may have a way straight out
                exits = (move for move in _moves(matcher, order) if move[1].forced_run()[1].may_end)
                token, after = next(exits, move)
                uses[token] += 1
            else:
                uses[token] += 1
            steps.append(token)
            matcher = after
        return None

    def _improving(self, matcher: Matcher, best: list[int]) -> Iterator[list[int]]:
        """`best`, then ever shorter endings, from trying the other bytes at each of its steps."""
        yield best
        done, length = 0, len(self._join(best))
        while done < len(best) and self._choices_left > 0:
            self._choices_left -= 1
            rivals = list(_moves(matcher, self._bytes))
            for token, after in rivals if 1 < len(rivals) <= _MOST_RIVALS else ():
                if (rest := self._walk(after)) is not None:
                    steps = [*best[:done], token, *rest]
                    if len(joined := self._join(steps)) < length:
                        best, length = steps, len(joined)
                        yield best
            following = matcher.after(best[done])
            assert following
            matcher, done = following, done + 1


def _moves(matcher: Matcher, tokens: Iterable[int]) -> Iterator[tuple[int, Matcher]]:
    return ((token, after) for token in tokens if (after := matcher.after(token)))


def _is_legal(matcher: Matcher | None, tokens: list[int]) -> bool:
    for token in tokens:
        matcher = matcher and matcher.after(token)
    return matcher is not None and matcher.may_end
