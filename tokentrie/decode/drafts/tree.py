"""Grows a tree of guesses past the next decision, for the same pass to verify."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher
from tokentrie.decode.drafts.copying import Spot
from tokentrie.decode.drafts.costs import PassCosts
from tokentrie.decode.drafts.guesses import Forecast, Guesser
from tokentrie.decode.query import MAX_BRANCH_TOKENS, MAX_BRANCHES, MAX_LEAVES, Rows

_SAVING: Final = 0.5  # of a pass, for each right guess: other guesses save some of it too
_OVERHEAD: Final = 0.025  # of a pass, for each guess: its row of logits, and our own work
_MOST_CROWDED: Final = 10  # more requests than this fill a pass by themselves


class Decision:
    """A point at which the model chooses, and the tokens that lead to it from the one before."""

    __slots__ = (
        "allowed", "children", "forecast", "matcher", "parent", "row", "spot", "tokens", "wanted",
    )  # fmt: skip

    def __init__(self, matcher: Matcher, tokens: tuple[int, ...] = ()) -> None:
        self.matcher, self.tokens = matcher, tokens
        self.allowed = matcher.allowed()
        self.wanted: TokenSet = self.allowed
        self.children: dict[int, Decision] = {}
        self.parent = -1
        self.row = 0
        self.spot: Spot | None = None
        self.forecast: Forecast | None = None


class Drafter:
    """`crowd` tells how many requests share each pass: the more, the less a guess can save.

    With a `rollback` the model is recurrent. Its guesses are one chain in a pass of their own,
    which has at most that many tokens after its first.
    """

    def __init__(
        self,
        guesser: Guesser,
        costs: PassCosts,
        vocabulary: Vocabulary,
        crowd: Callable[[], int],
        rollback: int = 0,
    ) -> None:
        self.guesser, self._costs, self._vocabulary, self._crowd = guesser, costs, vocabulary, crowd
        self._rollback = rollback

    def grow(self, root: Decision, pending: int, room: int) -> list[Decision]:
        """The guesses worth their cost, depth first. `pending` tokens are in the pass already."""
        if (crowd := self._crowd()) > (1 if self._rollback else _MOST_CROWDED):
            return []
        saving, size = _SAVING / crowd, pending + 2 * (crowd - 1)
        room, count, leaves = min(room, MAX_BRANCH_TOKENS), 0, 1
        if self._rollback:
            room, leaves = min(room, self._rollback + 1 - pending), MAX_LEAVES
        root.spot = self.guesser.spot
        frontier: list[tuple[float, int, int, Decision]] = []

        order = itertools.count()  # breaks ties

        def pays(chance: float, tokens: int) -> bool:
            # The tokens of a right guess would have been evaluated anyway.
            return (
                chance * saving
                >= (1 - chance) * self._costs.extra(size, tokens) + _OVERHEAD / crowd
            )

        def consider(decision: Decision, chance: float) -> None:
            assert decision.spot
            decision.forecast = self.guesser.forecast(decision.spot, decision.allowed)
            for token, share in decision.forecast.chances.items():
                if chance * share * saving >= _OVERHEAD / crowd:
                    heapq.heappush(frontier, (-chance * share, next(order), token, decision))

        consider(root, 1.0)
        while frontier and count < MAX_BRANCHES:
            negated, _, token, parent = heapq.heappop(frontier)
            if not pays(-negated, 1):
                break
            after = parent.matcher.after(token)
            if after is None or (parent.children and leaves == MAX_LEAVES):
                continue
            run, after = after.forced_run()
            if after.finished or 1 + len(run) > room or not pays(-negated, 1 + len(run)):
                continue
            if not len(after.allowed()):  # a dead end is an error only if the model goes there
                continue
            leaves += bool(parent.children)
            child = parent.children[token] = Decision(after, (token, *run))
            size, room, count = size + 1 + len(run), room - 1 - len(run), count + 1
            assert parent.spot
            child.spot = self.guesser.moved(parent.spot, token, run)
            if pays(-negated, 1):
                consider(child, -negated)
        return _depth_first(root)

    def overhear(self, guesses: list[Decision], reached: set[int], rows: Rows) -> None:
        """What the model said after a wrong guess is often what it says after the right one."""
        for guess in guesses:
            if guess.row not in reached and guess.spot:
                self.guesser.overhear(guess.spot, guess.allowed.argmax(rows[guess.row]))


def _depth_first(root: Decision) -> list[Decision]:
    ordered: list[Decision] = []
    stack = list(reversed(root.children.values()))
    while stack:
        decision = stack.pop()
        for child in reversed(decision.children.values()):
            child.parent = len(ordered)
            stack.append(child)
        ordered.append(decision)
        decision.row = len(ordered)
    return ordered
