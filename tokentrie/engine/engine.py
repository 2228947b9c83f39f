"""Gives each query a slot that already holds as much of it as can be had."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Final

from tokentrie.decode.query import MAX_BRANCH_TOKENS, Query, Rows, common_length
from tokentrie.engine.prefixes import Prefixes, Snapshot
from tokentrie.engine.slots import Slot, Slots
from tokentrie.errors import InputError
from tokentrie.result import Stats
from tokentrie.runtime.context import Context, Run

SHARED_CELLS: Final = 4096
"""The cache grows this far for throughput alone, and holds about this much litter at most."""

_FIRST_CELLS: Final = 256
_WORTH_SAVING: Final = 24  # tokens
_ALWAYS_SAVED: Final = 256
_COPIED_PER_EVALUATED: Final = 32  # tokens whose state can be copied while one is evaluated


class Engine:
    """For the scheduler's thread alone."""

    def __init__(self, context: Context, prefixes: Prefixes, limit: int) -> None:
        positions = context.model.trained_context
        if context.model.has_position_table and limit > positions:  # ggml would abort past its end
            raise InputError(f"n_ctx is {limit}, but this model has only {positions} positions")
        self.context, self.prefixes, self.limit = context, prefixes, limit
        self.most_cells = (limit + 2 * MAX_BRANCH_TOKENS + 255) // 256 * 256
        context.resize(min(_FIRST_CELLS, self.most_cells))
        self.slots = Slots(context)

    def evaluate(
        self, runs: Sequence[Run], served: Sequence[Stats], check: Callable[[], None]
    ) -> Rows:
        if not runs:
            return []
        start = time.perf_counter()
        rows = self.context.evaluate(runs, check)
        for stats in served:
            stats.passes += 1
            stats.model_seconds += time.perf_counter() - start
            stats.kernels, stats.threads = self.context.kernels, self.context.governor.threads
        for slot in self.slots.all:
            if slot.save_at == len(slot.tokens) > 0:
                slot.save_at = 0
                self.keep(slot.tokens)
        return rows

    def keep(self, tokens: list[int]) -> memoryview:
        """Saves the state of the slot that has just these tokens for later requests."""
        slot = next(slot for slot in self.slots.all if slot.tokens == tokens and not slot.branches)
        state = self.context.save(slot.sequence)
        self.prefixes.keep(tokens, state, covers=self._cuts_freely(len(tokens)))
        return state

    def place_alone(self, query: Query, *, is_new: bool) -> None:
        """In the main slot, which with no other in use can be cut back and leave no litter."""
        slots, target = self.slots, query.resumable
        slots.settle(slots.main, target)
        while slots.others:
            self._retire(slots.others[-1])
        self._grow(query.size)
        common = common_length(slots.main.tokens, target)
        if is_new or common < len(slots.main.tokens):
            self._save_if_costly(slots.main, common)
            self._plan_saving(slots.main, self._rewind_or_restore(target, common))
        if slots.used + query.size - len(slots.main.tokens) > self.context.cells:
            slots.compact(self.context.cells)
        self._occupy(slots.main, query)

    def place_beside(
        self, query: Query, source: Slot, have: int, spare: int, most: int
    ) -> Slot | None:
        """In a new slot, from `have` tokens of `source` or from a saved state.

        None if it and `spare` more cells would take the cache past `most`.
        """
        slots, target = self.slots, query.resumable
        best, worth, seen = self._best_snapshot(target)
        seen = max(seen, have)
        if not slots.can_cut(source, have):
            have = 0
        if len(slots.free) <= slots.spare:
            idle = [slot for slot in slots.others if not slot.busy]
            self._retire(oldest := min(idle, key=lambda slot: slot is source))
            if oldest is source:
                have = 0
        if best and worth > have + _WORTH_SAVING:
            length = common_length(best.tokens, target)
            if not self.find_room(spare + len(best.tokens) + query.size - length, most):
                return None
            state = self.prefixes.state(best)
            slot = slots.fork(slots.main, 0)
            if state is not None and slots.restore(slot, best.tokens, state):
                slots.rewind(slot, length)
            else:
                self.prefixes.forget(best)
        else:
            slot = slots.fork(source, have)
            slot.busy = True
            if not self.find_room(spare + query.size - have, most):
                slots.release(slot)
                return None
        self._occupy(slot, query)
        self._plan_saving(slot, seen)
        return slot

    def find_room(self, more: int, most: int | None = None) -> bool:
        """Whether `more` cells are free, or could be freed with no more than `most` in use."""
        slots = self.slots
        if slots.used + more <= min(self.context.cells, 2 * slots.compacted + SHARED_CELLS + more):
            return True
        need = slots.needed() + more
        if need > min(most or self.most_cells, self.most_cells):
            return False
        for slot in [slot for slot in slots.others if not slot.busy]:
            self._retire(slot)
        roomy = max(need + need // 8, min(2 * need, SHARED_CELLS))  # so that this is seldom done
        slots.compact(self._size_for(roomy) if roomy > self.context.cells else self.context.cells)
        return True

    def _occupy(self, slot: Slot, query: Query) -> None:
        slot.busy, slot.awaited, slot.useful = True, False, query.stats.prompt_tokens
        if not query.stats.passes:
            query.stats.reused_tokens = min(len(slot.tokens), query.stats.prompt_tokens)

    def _plan_saving(self, slot: Slot, seen: int) -> None:
        """What has come twice and could not be resumed is saved, so that next time it can."""
        slot.save_at = seen if seen >= len(slot.tokens) + _WORTH_SAVING else 0

    def _retire(self, slot: Slot) -> None:
        self.slots.settle(slot, [])
        self._save_if_costly(slot, 0)
        self.slots.release(slot)

    def _size_for(self, cells: int) -> int:
        """The cache grows by a quarter at a time, since llama.cpp touches all of it at once."""
        return min(self.most_cells, (cells + cells // 4 + 255) // 256 * 256)

    def _grow(self, cells: int) -> None:
        if self.context.cells < min(cells, self.most_cells):
            self.slots.compact(self._size_for(cells))

    def _cuts_freely(self, length: int) -> bool:
        """Whether a saved state of this many tokens can be resumed from any point."""
        model = self.context.model
        return model.rolls_back and (not model.window or length <= model.window)

    def _save_if_costly(self, slot: Slot, common: int) -> None:
        """Saves a slot if what lies past `common` may recur and is worth a copy."""
        resident = slot.tokens
        useful = len(resident) if slot.awaited else min(len(resident), slot.useful)
        size = len(resident) * self.context.model.cache_bytes_per_token
        if useful - common < _WORTH_SAVING or size > self.prefixes.budget:
            return
        safe = max(
            [common, *(common_length(old.tokens, resident) for old in self.prefixes.known())]
        )
        # A prompt that mostly repeats a known one is not worth a copy.
        if useful - safe >= max(_WORTH_SAVING, 0 if slot.awaited else min(safe, _ALWAYS_SAVED)):
            self.keep(resident)

    def _worth(self, length: int, saved: list[int]) -> int:
        """The tokens that resuming `saved` at `length` spares, less the cost of copying it."""
        resumable = length == len(saved) or self._cuts_freely(len(saved))
        return length - len(saved) // _COPIED_PER_EVALUATED if resumable else 0

    def _best_snapshot(self, target: list[int]) -> tuple[Snapshot | None, int, int]:
        """With its worth, and the longest start of `target` that any snapshot has."""
        known = [old for old in self.prefixes.known() if len(old.tokens) <= self.limit]
        shared = {old: common_length(old.tokens, target) for old in known}
        worths = {old: self._worth(length, old.tokens) for old, length in shared.items()}
        best = max(worths, key=worths.__getitem__, default=None)
        return best, max(worths.values(), default=0), max(shared.values(), default=0)

    def _rewind_or_restore(self, target: list[int], common: int) -> int:
        """Gets the main slot to a start of `target`. Returns the longest that was seen before."""
        slots = self.slots
        in_place, compacted = slots.reachable(common), self._worth(common, slots.main.tokens)
        best, worth, seen = self._best_snapshot(target)
        if best and worth > max(in_place, compacted):
            if (state := self.prefixes.state(best)) is not None:
                slots.reset()
                self._grow(len(best.tokens))
            if state is None or not slots.restore(slots.main, best.tokens, state):
                self.prefixes.forget(best)
        elif compacted > in_place + _WORTH_SAVING:  # litter is in the way
            slots.compact(self.context.cells)
        slots.cut_back(slots.reachable(common_length(slots.main.tokens, target)))
        return max(common, seen)
