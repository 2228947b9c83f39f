"""Finds a short way to finish an answer, through the Matcher protocol alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher, after_tokens
from tokentrie.interrupts import checkpoint

_BRACKETS: Final = b"}])"
_PREFERENCE: Final = bytes(
    dict.fromkeys(b'"}]),0123456789n[{ ta' + bytes(range(0x21, 0x7F)) + bytes(range(256)))
)
_MOST_CHOICES: Final = 4096  # in one search
_MOST_RIVALS: Final = 64  # with more legal bytes than this, a position is in free text
_RUT: Final = 8  # uses of one byte, after which others go first
_TRIES: Final = 8  # first steps of a walk, and forced runs, at which it tries an old ending
_SPARE_CUTS: Final = 12  # bytes that may go from its start, beyond as many as were written
_GLANCE: Final = 24  # bytes that rule most tails out


class Ending:
    """A way to complete the answer from where it stands, kept within its budget.

    A search takes a step for each byte of the ending, which is too much to pay for every token.
    So after each step the last ending is mended, and checked in one call. While even a token for
    each of its bytes would fit, it is not spelled in tokens either.
    """

    def __init__(self, vocabulary: Vocabulary, exits: Sequence[list[int]] = ()) -> None:
        """`exits` are delimiters of several tokens, which may lead out of free text."""
        self._exits = exits
        self.tokens: list[int] = []
        """Up to date after `find` has succeeded or `survives` has failed."""
        self._unspelled: bytes | None = None  # the ending, if `tokens` is out of date
        self._mended = False  # so it may be longer than it needs to be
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
            # A token tree accepts only its own spelling.
            if any(self._adopt(matcher, each, room) for each in (self._join(candidate), candidate)):
                self._mended = False
                return True
        return False

    def survives(self, before: Matcher, step: list[int], after: Matcher, room: int) -> bool:
        """Whether `step` and then an ending fit in `room` tokens. If not, `tokens` do."""
        if self._unspelled is None and self.tokens[: len(step)] == step:
            del self.tokens[: len(step)]
            return True
        left = room - len(step)
        if left >= 0 and (self._mend(step, after, left) or self.find(after, left)):
            return True
        if (self._mended and self.find(before, room)) or self._unspelled is None:
            return False
        tokens = self._vocabulary.tokenize(self._unspelled)
        return not (self._adopt(before, tokens, room) or self.find(before, room, thorough=True))

    def _adopt(self, matcher: Matcher, tokens: list[int], room: int) -> bool:
        if fits := len(tokens) <= room and _is_legal(matcher, tokens):
            self.tokens, self._unspelled = tokens, None
        return fits

    def _mend(self, step: list[int], after: Matcher, room: int) -> bool:
        """Whether a tail of the old ending still serves, at once or after a short walk."""
        spell, markers = self._vocabulary.spell, self._vocabulary.markers
        if self._exits or any(token in markers or not spell([token]) for token in self.tokens):
            return False  # bytes cannot stand for special tokens, and free text would take any tail
        old = spell(self.tokens) if self._unspelled is None else self._unspelled
        if (text := self._walk_to(old, after, len(spell(step)))) is None:
            return False
        if len(text) <= room:
            self._unspelled = text
        elif not self._adopt(after, self._vocabulary.tokenize(text), room):
            return False
        self._mended = True
        return True

    def _walk_to(self, old: bytes, matcher: Matcher, written: int) -> bytes | None:
        """An ending that joins `old` near its start, or after a forced run that both have."""
        # What was written most likely took the place of as many bytes, or of none.
        near_start = list(dict.fromkeys([written, *range(written + _SPARE_CUTS)]))
        rest, walked, runs, searched = b"", 0, 0, 0

        def has_joined(position: Matcher, run: tuple[int, ...]) -> bool:
            nonlocal rest, walked, runs, searched
            cuts = near_start if (walked := walked + 1) <= _TRIES else []
            forced = self._vocabulary.spell(run)
            if forced and runs < _TRIES and (at := old.find(forced, searched)) >= 0:
                runs, searched = runs + 1, at + len(forced)
                cuts = [searched, *cuts]
            likely = (cut for cut in cuts if position.after_bytes(old[cut : cut + _GLANCE]))
            rest = next((old[cut:] for cut in likely if _completes(position, old[cut:])), b"")
            return bool(rest)

        self._choices_left = _MOST_CHOICES
        steps = self._walk(matcher, has_joined)
        return None if steps is None else self._vocabulary.spell(steps) + rest

    def _join(self, steps: list[int]) -> list[int]:
        return self._vocabulary.tokenize(self._vocabulary.spell(steps))

    def _walk(
        self, matcher: Matcher, stops: Callable[[Matcher, tuple[int, ...]], bool] | None = None
    ) -> list[int] | None:
        """Byte by byte: closers if possible, or else the least that leads to them."""
        steps: list[int] = []
        uses: Counter[int] = Counter()  # since the last progress, so that a loop is left at last
        while self._choices_left > 0:
            checkpoint()
            self._choices_left -= 1
            run, matcher = matcher.forced_run()
            steps += run
            if matcher.may_end or (stops and stops(matcher, run)):
                return steps
            if run:
                uses.clear()
            if way_out := next(self._ways_out(matcher), None):
                steps, matcher = steps + way_out[0], way_out[1]
                continue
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
            elif not (stops or uses[token]) and _is_due(uses.total()) and after.after(token):
                # A loop may have a way straight out. A mended ending need not be that short.
                exits = (move for move in _moves(matcher, order) if move[1].forced_run()[1].may_end)
                token, after = next(exits, move)
                uses[token] += 1
            else:
                uses[token] += 1
            steps.append(token)
            matcher = after
        return None

    def _ways_out(self, matcher: Matcher) -> Iterator[tuple[list[int], Matcher]]:
        for tokens in self._exits:
            end = after_tokens(matcher, tokens)
            if end and not end.after(self._tilde):  # not mere text
                yield tokens, end

    def _improving(self, matcher: Matcher, best: list[int]) -> Iterator[list[int]]:
        """`best`, then ever shorter endings, from trying the other bytes at each of its steps."""
        yield best
        done, length = 0, len(self._join(best))
        while done < len(best) and self._choices_left > 0:
            checkpoint()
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


def _is_due(steps: int) -> bool:
    """Trying every byte is slow, so it gets rarer the longer a loop has had no way out."""
    return steps < 2 * _RUT or steps.bit_count() == 1


def _completes(matcher: Matcher, text: bytes) -> bool:
    end = matcher.after_bytes(text)
    return end is not None and end.may_end


def _is_legal(matcher: Matcher, tokens: list[int]) -> bool:
    end = after_tokens(matcher, tokens)
    return end is not None and end.may_end
