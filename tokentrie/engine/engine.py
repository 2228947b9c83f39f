"""Answers one query at a time, evaluating as little of it as it can."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Final, TypeAlias, TypeVar

from tokentrie.decode.query import MAX_BRANCH_TOKENS, Job, Query, Rows, common_length
from tokentrie.engine.prefixes import Prefixes
from tokentrie.engine.slots import Slots, branch_tokens
from tokentrie.errors import InputError
from tokentrie.result import Stats
from tokentrie.runtime.context import Context, Run

T = TypeVar("T")

Check: TypeAlias = Callable[[], None]
"""Raises if the work should stop."""

_FIRST_CELLS: Final = 256
_WORTH_SAVING: Final = 24  # tokens
_ALWAYS_SAVED: Final = 256
_COPIED_PER_EVALUATED: Final = 32  # tokens whose state can be copied while one is evaluated


class Engine:
    """Not thread-safe. Except for `run` and `step`, use it only within `guard`."""

    def __init__(self, context: Context, prefixes: Prefixes, limit: int) -> None:
        positions = context.model.trained_context
        if context.model.has_position_table and limit > positions:  # ggml would abort past its end
            raise InputError(f"n_ctx is {limit}, but this model has only {positions} positions")
        self.context, self.prefixes, self.limit = context, prefixes, limit
        self.most_cells = (limit + 2 * MAX_BRANCH_TOKENS + 255) // 256 * 256
        self._served = Stats()  # stands for the request that the main slot last served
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

    def run(self, job: Job[T], check: Check) -> T:
        """Answers a job's queries until it returns."""
        try:
            query = next(job)
            while True:
                query = self.step(job, query, check)
        except StopIteration as stop:
            value: T = stop.value
            return value

    def step(self, job: Job[T], query: Query, check: Check) -> Query:
        """Answers a job's query and returns its next, or raises StopIteration."""
        check()  # outside the guard, so that a cancel between passes costs no cache
        with self.guard():
            rows = self.answer(query, check)
        return job.send(rows)

    def answer(self, query: Query, check: Check) -> Rows:
        self._prepare(query, check)
        room = self.context.batch_size - branch_tokens(query.branches)
        if len(query.tokens) - len(self.slots.main.tokens) > room:
            self._prefill(query, len(query.tokens) - 1, check, leave=room - 1)
        runs = self.slots.lay_out(self.slots.main, query)
        return self.evaluate(runs, [query.stats], check) if runs else []

    def keep(self) -> memoryview:
        """Saves the main slot's state for later requests, and returns it."""
        tokens, state = self.slots.main.tokens, self.context.save(0)
        self.prefixes.keep(tokens, state, covers=self._cuts_freely(len(tokens)))
        return state

    def make_room(self, cells: int) -> None:
        """The cache grows by a quarter at a time, since llama.cpp touches all of it at once."""
        if self.context.cells < min(cells, self.most_cells):
            self._rebuild(min(self.most_cells, (cells + cells // 4 + 255) // 256 * 256))

    def evaluate(self, runs: Sequence[Run], served: Sequence[Stats], check: Check) -> Rows:
        check()
        start = time.perf_counter()
        rows = self.context.evaluate(runs, check)
        for stats in served:
            stats.passes += 1
            stats.model_seconds += time.perf_counter() - start
            stats.kernels, stats.threads = self.context.kernels, self.context.governor.threads
        return rows

    def _prepare(self, query: Query, check: Check) -> None:
        """Leaves the main slot with the longest start of the query that need not be evaluated."""
        slots, target, stats = self.slots, query.resumable, query.stats
        slots.settle(slots.main, target)
        while slots.others:  # left by a wave of shared passes
            slots.release(slots.others[-1])
        size = len(query.tokens) + branch_tokens(query.branches)
        self.make_room(size)
        common, recurring = common_length(slots.main.tokens, target), 0
        if stats is not self._served or common < len(slots.main.tokens):
            self._save_if_costly(common, stats)
            recurring = self._rewind_or_restore(target, common)
            self._served = stats
        if not stats.passes:
            stats.reused_tokens = min(len(slots.main.tokens), stats.prompt_tokens)
        if slots.used + size - len(slots.main.tokens) > self.context.cells:
            self._rebuild(self.context.cells)
        if recurring >= len(slots.main.tokens) + _WORTH_SAVING:
            # This much has come twice and could not be resumed, so next time it can.
            self._prefill(query, recurring, check)
            self.keep()

    def _prefill(self, query: Query, stop: int, check: Check, leave: int = 0) -> None:
        """Evaluates whole batches until no more than `leave` tokens before `stop` remain."""
        main = self.slots.main
        while stop - (done := len(main.tokens)) > leave:
            chunk = query.tokens[done : min(stop, done + self.context.batch_size)]
            self.evaluate([self.slots.extend(main, chunk)], [query.stats], check)

    def _rebuild(self, cells: int) -> None:
        """Moves the main slot into an empty cache, which also drops the litter."""
        self.slots.settle(self.slots.main, [])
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

    def _save_if_costly(self, common: int, coming: Stats) -> None:
        """Saves the main slot if what lies past `common` may recur and is worth a copy."""
        resident = self.slots.main.tokens
        # A request that comes back is taking turns with this one, whose answer then counts too.
        taking_turns = coming.passes > 0 and coming is not self._served
        useful = len(resident) if taking_turns else min(len(resident), self._served.prompt_tokens)
        size = len(resident) * self.context.model.cache_bytes_per_token
        if useful - common < _WORTH_SAVING or size > self.prefixes.budget:
            return
        safe = max(
            [common, *(common_length(old.tokens, resident) for old in self.prefixes.known())]
        )
        # A prompt that mostly repeats a known one is not worth a copy.
        if useful - safe >= max(_WORTH_SAVING, 0 if taking_turns else min(safe, _ALWAYS_SAVED)):
            self.keep()

    def _rewind_or_restore(self, target: list[int], common: int) -> int:
        """Gets the main slot to a start of `target`. Returns the longest that was seen before."""
        slots = self.slots
        known = [old for old in self.prefixes.known() if len(old.tokens) <= self.limit]
        shared = {snapshot: common_length(snapshot.tokens, target) for snapshot in known}

        def worth(length: int, saved: list[int]) -> int:
            """The tokens that resuming `saved` at `length` spares, less the cost of copying it."""
            resumable = length == len(saved) or self._cuts_freely(len(saved))
            return length - len(saved) // _COPIED_PER_EVALUATED if resumable else 0

        in_place, compacted = slots.reachable(common), worth(common, slots.main.tokens)
        best = max(known, key=lambda old: worth(shared[old], old.tokens), default=None)
        if best and worth(shared[best], best.tokens) > max(in_place, compacted):
            self.make_room(len(best.tokens))
            state = self.prefixes.state(best)
            if state is None or not slots.restore(best.tokens, state):
                self.prefixes.forget(best)
        elif compacted > in_place + _WORTH_SAVING:  # litter is in the way
            self._rebuild(self.context.cells)
        slots.cut_back(slots.reachable(common_length(slots.main.tokens, target)))
        return max([common, *shared.values()])
