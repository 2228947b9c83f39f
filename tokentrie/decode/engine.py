"""Answers one query at a time, evaluating as little of it as it can."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Final, TypeAlias

from tokentrie.decode.prefixes import Prefixes, Snapshot
from tokentrie.decode.query import MAX_BRANCH_TOKENS, Query, Rows, common_length
from tokentrie.decode.slots import Slots, branch_tokens
from tokentrie.result import Stats
from tokentrie.runtime.context import Context, Run

Check: TypeAlias = Callable[[], None]
"""Raises if the work should stop."""

_FIRST_CELLS: Final = 1024
_WORTH_SAVING: Final = 24  # tokens
_ALWAYS_SAVED: Final = 256


def resumable_length(query: Query) -> int:
    """A token must be evaluated again for its logits."""
    return len(query.tokens) - (query.wanted is not None)


class Engine:
    """Not thread-safe. Use it only within `guard`."""

    def __init__(self, context: Context, prefixes: Prefixes, limit: int) -> None:
        self.context, self.prefixes, self.limit = context, prefixes, limit
        self.most_cells = (limit + 2 * MAX_BRANCH_TOKENS + 255) // 256 * 256
        self._prompt_length = 0  # of the request that the main slot last served
        self._sound = True
        context.resize(min(_FIRST_CELLS, self.most_cells))
        self.slots = Slots(context)

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """After a failure or a cancel the context may hold anything, so it is emptied."""
        if not self._sound:
            if not self.context.cells:  # it failed to grow
                self.context.resize(min(_FIRST_CELLS, self.most_cells))
            self.slots.reset()
        self._sound = False
        yield
        self._sound = True

    def answer(self, query: Query, check: Check) -> Rows:
        self.prepare(query, check)
        room = self.context.batch_size - branch_tokens(query.branches)
        if len(query.tokens) - len(self.slots.main.tokens) > room:
            self._prefill(query, len(query.tokens) - 1, check, leave=room - 1)
        runs = self.slots.lay_out(self.slots.main, query)
        return self.evaluate(runs, [query.stats], check) if runs else []

    def prepare(self, query: Query, check: Check) -> None:
        """Leaves the main slot with the longest start of the query that need not be evaluated."""
        slots, target = self.slots, query.tokens[: resumable_length(query)]
        slots.settle(slots.main, target)
        common = common_length(slots.main.tokens, target)
        starting = not query.stats.passes
        self.make_room(len(query.tokens) + branch_tokens(query.branches))
        recurring = 0
        if starting or common < len(slots.main.tokens) or slots.others:
            recurring = self._switch(target, common)
            self._prompt_length = query.stats.prompt_tokens
        if starting:
            query.stats.reused_tokens = min(len(slots.main.tokens), query.stats.prompt_tokens)
        new = len(query.tokens) - len(slots.main.tokens) + branch_tokens(query.branches)
        if slots.used + new > self.context.cells:
            self._rebuild(self.context.cells)
        if recurring >= len(slots.main.tokens) + _WORTH_SAVING and not self._cuts_freely(
            recurring + 1
        ):
            # This much has come twice and could not be resumed, so next time it can.
            self._prefill(query, recurring, check)
            self.prefixes.keep(slots.main.tokens, self.context.save(0))

    def make_room(self, cells: int) -> None:
        """The cache starts small and doubles, since llama.cpp touches all of it at once."""
        if cells > self.context.cells:
            self._rebuild(min(self.most_cells, 1 << (cells - 1).bit_length()))

    def evaluate(self, runs: Sequence[Run], served: Sequence[Stats], check: Check) -> Rows:
        check()
        start = time.perf_counter()
        rows = self.context.evaluate(runs, check)
        for stats in served:
            stats.passes += 1
            stats.model_seconds += time.perf_counter() - start
            stats.kernels, stats.threads = self.context.kernels, self.context.governor.threads
        return rows

    def _prefill(self, query: Query, stop: int, check: Check, leave: int = 0) -> None:
        """Evaluates whole batches until no more than `leave` tokens before `stop` remain."""
        main = self.slots.main
        while stop - (done := len(main.tokens)) > leave:
            chunk = query.tokens[done : min(stop, done + self.context.batch_size)]
            self.evaluate([self.slots.extend(main, chunk)], [query.stats], check)

    def _rebuild(self, cells: int) -> None:
        """Moves the main slot into an empty cache, which also drops the litter."""
        tokens = self.slots.main.tokens
        state = self.context.save(0) if tokens else None
        if cells != self.context.cells:
            self.context.resize(cells)
        if state is None or not self.slots.restore(tokens, state):
            self.slots.reset()

    def _cuts_freely(self, length: int) -> bool:
        """Whether a saved state of this many tokens can be resumed from any point."""
        model = self.context.model
        return model.rolls_back and (not model.window or length <= model.window)

    def _switch(self, target: list[int], common: int) -> int:
        """Returns the length of the longest start of `target` that was seen before."""
        slots, resident = self.slots, self.slots.main.tokens
        known = self.prefixes.known()
        shared = {snapshot: common_length(snapshot.tokens, target) for snapshot in known}

        def usable(snapshot: Snapshot) -> int:
            whole = shared[snapshot] == len(snapshot.tokens)
            return shared[snapshot] if whole or self._cuts_freely(len(snapshot.tokens)) else 0

        prompt = min(self._prompt_length, len(resident))
        if prompt - common >= _WORTH_SAVING:
            safe = max([common] + [common_length(snapshot.tokens, resident) for snapshot in known])
            fits = len(resident) * self.context.model.cache_bytes_per_token <= self.prefixes.budget
            # A prompt that mostly repeats a known one is not worth a copy.
            if fits and prompt - safe >= max(_WORTH_SAVING, min(safe, _ALWAYS_SAVED)):
                self.prefixes.keep(resident, self.context.save(0))
        best = max(known, key=usable, default=None)
        if best and usable(best) > slots.reachable(common) + len(best.tokens) // 32:
            self.make_room(len(best.tokens))
            state = self.prefixes.state(best)
            if state is None or not slots.restore(best.tokens, state):
                self.prefixes.forget(best)
        length = slots.reachable(common_length(slots.main.tokens, target))
        if slots.others and length == len(slots.main.tokens):
            length = slots.reachable(length - 1) if length else 0
        slots.cut_back(length)
        return max([common, *shared.values()])
