"""The one decode loop: forced runs cost no pass of their own, and neither do right guesses."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.endings import find_ending
from tokentrie.constraints.matcher import Matcher
from tokentrie.decode.drafts import Decision, Drafter
from tokentrie.decode.passage import Choice, Passage
from tokentrie.decode.query import Job, Query, Rows
from tokentrie.decode.sampling import Sampler
from tokentrie.errors import GenerationError
from tokentrie.result import Stats


class Writer:
    """Extends one sequence of tokens, passage by passage."""

    def __init__(
        self,
        prompt: list[int],
        limit: int,
        vocabulary: Vocabulary,
        drafter: Drafter | None,
        started: float,
    ) -> None:
        self.tokens = list(prompt)
        self.stats = Stats(prompt_tokens=len(prompt))
        self.limit, self.vocabulary, self.started = limit, vocabulary, started
        self._drafter = drafter
        self._evaluated = 0

    def write(
        self,
        matcher: Matcher,
        passage: Passage,
        sampler: Sampler,
        *,
        cuttable: bool = False,
        close: bool = False,
    ) -> Job[str]:
        """Returns "whole", "closed" if it had to steer to an ending, or "cut".

        A `cuttable` passage is good wherever it ends, so its last token is never evaluated.
        """
        passage.budget = min(passage.budget, self.limit - len(self.tokens))
        outcome = "whole"
        run, matcher = matcher.forced_run()
        ending = find_ending(matcher, self.vocabulary) if close else None  # always fits the budget
        if ending is not None and len(run) + len(ending) > passage.budget:
            ending = None
        decision: Decision | None = None
        guesses: list[Decision] = []
        reached: set[int] = set()
        rows: Rows = []
        if self._drafter:
            self._drafter.guesser.begin(self.tokens, run)
        while True:
            if not self._force(run, passage):
                return "cut"
            if matcher.finished or passage.stopped:
                return outcome
            if cuttable and not passage.budget:
                return "cut"
            if decision is None:
                decision = Decision(matcher)
                if not len(decision.wanted):
                    raise GenerationError("the model has no token that the constraint allows next")
                guesses = self._guess(decision, guesses, reached, rows, passage.budget)
                rows, reached = (
                    (yield Query(self.tokens, decision.wanted, self.stats, guesses)),
                    set(),
                )
                self.stats.first_token_seconds = self.stats.first_token_seconds or self._elapsed()
            reached.add(decision.row)
            matcher, logits = decision.matcher, rows[decision.row]
            token = sampler.pick(decision.wanted, matcher.span, logits, len(self.tokens))
            after = matcher.after(token)
            if after is None:  # an end token
                self._learn(decision, token, ())
                return outcome
            if not passage.budget and ending is None:
                return "cut"
            run, after = after.forced_run()
            if ending is not None:
                rest = find_ending(after, self.vocabulary)
                if rest is None or 1 + len(run) + len(rest) > passage.budget:
                    outcome = "closed"
                    if not ending:
                        return outcome
                    token, run, rest = ending[0], (), ending[1:]
                    after = matcher.after(token)
                    assert after
                ending = rest
            start = passage.length
            self._append((token,), passage)
            self.stats.sampled_tokens += 1
            closed = matcher.span in sampler.closed_spans and decision.wanted.is_short
            log_chance = logits[token] - decision.wanted.log_total(logits) if closed else None
            passage.choices.append(Choice(start, passage.length, log_chance))
            self._learn(decision, token, run)
            matcher, decision = after, decision.children.get(token)
            if decision and decision.tokens[1:] != run:
                decision = None
            if decision:
                self.stats.accepted_tokens += len(decision.tokens)

    def _guess(
        self, root: Decision, earlier: list[Decision], reached: set[int], rows: Rows, room: int
    ) -> list[Decision]:
        if not self._drafter:
            return []
        with contextlib.suppress(FloatingPointError):  # it matters only on the path that is taken
            self._drafter.overhear(earlier, reached, rows)
        guesses = self._drafter.grow(root, max(1, len(self.tokens) - self._evaluated), room)
        self.stats.drafted_tokens += sum(len(guess.tokens) for guess in guesses)
        return guesses

    def _learn(self, decision: Decision, token: int, run: tuple[int, ...]) -> None:
        self._evaluated = len(self.tokens) - 1
        if self._drafter:
            self._drafter.guesser.learn(decision.forecast, token, run)

    def _force(self, run: Sequence[int], passage: Passage) -> bool:
        fitting = run[: passage.budget]
        self._append(fitting, passage)
        self.stats.forced_tokens += len(fitting)
        return len(fitting) == len(run)

    def _append(self, tokens: Sequence[int], passage: Passage) -> None:
        if tokens:
            self.tokens += tokens
            passage.budget -= len(tokens)
            passage.add(self.vocabulary.spell(tokens))

    def _elapsed(self) -> float:
        return time.perf_counter() - self.started
