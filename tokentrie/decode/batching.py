"""Runs many jobs in shared passes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

from tokentrie.decode.engine import Check, Engine, resumable_length
from tokentrie.decode.query import MAX_LEAVES, Job, Query, Rows, common_length
from tokentrie.decode.slots import Slot, branch_tokens, leaf_count
from tokentrie.errors import Error
from tokentrie.runtime.context import MAX_ROWS, Run

T = TypeVar("T")

_CELLS: Final = 4096  # a wave may grow the cache this far
_ANSWER_ALLOWANCE: Final = 48  # cells set aside for each answer under way
_WORTH_WAITING: Final = 16  # tokens that a request shares with one still being evaluated


@dataclass(slots=True, eq=False)
class _Task(Generic[T]):
    index: int
    job: Job[T]
    query: Query
    slot: Slot | None = None


class Batcher(Generic[T]):
    """Admits jobs while cells last, lets that wave finish, and starts the next on a tidy cache."""

    def __init__(
        self, engine: Engine, finish: Callable[[int, T | Error], None], check: Check
    ) -> None:
        self._engine, self._finish, self._check = engine, finish, check
        self._waiting: deque[_Task[T]] = deque()
        self._running: list[_Task[T]] = []
        self._unstarted = 0
        self._spare: deque[Slot] = deque()  # finished, but with prefixes to offer

    @property
    def crowd(self) -> int:
        """How many jobs share the passes."""
        return min(len(self._running) + len(self._waiting) + self._unstarted, MAX_ROWS) or 1

    def run(self, jobs: Sequence[Job[T]]) -> None:
        self._unstarted = len(jobs)
        for index, job in enumerate(jobs):
            self._unstarted -= 1
            if query := self._resume(index, job, None):
                self._waiting.append(_Task(index, job, query))
        # Neighbours in this order share the longest prefixes.
        self._waiting = deque(sorted(self._waiting, key=lambda task: task.query.tokens))
        while self._waiting or self._running:
            if not self._running:
                self._begin_wave()
            if len(self._running) == 1 and not self._engine.slots.others and not self._can_admit():
                (task,) = self._running
                self._deliver(task, self._engine.answer(task.query, self._check))
            else:
                self._shared_pass()

    def _resume(self, index: int, job: Job[T], rows: Rows | None) -> Query | None:
        try:
            return next(job) if rows is None else job.send(rows)
        except StopIteration as stop:
            outcome = stop.value
        except Error as error:
            outcome = error
        self._finish(index, outcome)
        return None

    def _deliver(self, task: _Task[T], rows: Rows) -> None:
        if query := self._resume(task.index, task.job, rows):
            task.query = query
            return
        self._running.remove(task)
        if task.slot and task.slot is not self._engine.slots.main:
            self._spare.append(task.slot)

    def _begin_wave(self) -> None:
        engine, task = self._engine, self._waiting.popleft()
        if self._waiting and self._can_share():
            need = sum(
                len(other.query.tokens) + _ANSWER_ALLOWANCE for other in [task, *self._waiting]
            )
            engine.slots.settle(engine.slots.main, [])
            engine.make_room(min(need, _CELLS, engine.most_cells))
        engine.prepare(task.query, self._check)
        task.slot, self._running = engine.slots.main, [task]
        self._spare.clear()

    def _can_share(self) -> bool:
        model = self._engine.context.model
        return model.rolls_back and not model.window  # windows recycle cells behind our back

    def _can_admit(self) -> bool:
        if (
            not (self._waiting and self._can_share())
            or len(self._running) > MAX_ROWS - MAX_LEAVES - 3
        ):
            return False
        slots, tokens = self._engine.slots, self._waiting[0].query.tokens
        self._source = max(
            [slots.main, *slots.others], key=lambda slot: common_length(slot.tokens, tokens)
        )
        have = common_length(self._source.tokens, tokens)
        coming = max(common_length(task.query.tokens, tokens) for task in self._running)
        pending = sum(
            len(task.query.tokens) - len(task.slot.tokens) for task in self._running if task.slot
        )
        need = len(tokens) - have + pending + _ANSWER_ALLOWANCE * (len(self._running) + 1)
        return (
            coming - have < _WORTH_WAITING
            and pending < self._engine.context.batch_size
            and slots.used + need <= self._engine.context.cells
        )

    def _admit(self) -> None:
        slots = self._engine.slots
        while self._can_admit():
            task, source = self._waiting.popleft(), self._source
            length = min(
                common_length(source.tokens, task.query.tokens), resumable_length(task.query)
            )
            task.slot = slots.fork(source, length)
            if not task.query.stats.passes:
                task.query.stats.reused_tokens = min(length, task.query.stats.prompt_tokens)
            self._running.append(task)
            while len(slots.free) < MAX_LEAVES and self._spare:
                slots.release(self._spare.popleft())

    def _shared_pass(self) -> None:
        engine, slots = self._engine, self._engine.slots
        self._check()
        for slot in self._spare:
            slots.settle(slot, [])
        if all(task.slot is not slots.main for task in self._running):
            slots.settle(slots.main, [])
        for task in self._running:
            assert task.slot
            target = task.query.tokens[: resumable_length(task.query)]
            slots.settle(task.slot, target)
            if (common := common_length(task.slot.tokens, target)) < len(task.slot.tokens):
                slots.rewind(task.slot, common)
        self._admit()
        runs, served, answered = self._pack()
        if (
            not runs
        ):  # out of cells: all start again, and in time each is first and can grow the cache
            self._waiting.extendleft(reversed(self._running))
            task = self._waiting.popleft()
            self._running = [task]
            task.slot = None
            self._deliver(task, engine.answer(task.query, self._check))
            task.slot = slots.main
            self._spare.clear()
            return
        rows = engine.evaluate(runs, [task.query.stats for task in served], self._check)
        for task, count in answered:
            self._deliver(task, rows[:count])
            del rows[:count]

    def _pack(self) -> tuple[list[Run], list[_Task[T]], list[tuple[_Task[T], int]]]:
        """Fills a batch with whole queries, oldest first, and then with part of a prompt."""
        slots, context = self._engine.slots, self._engine.context
        room, rows = min(context.batch_size, context.cells - slots.used), MAX_ROWS
        runs: list[Run] = []
        served, answered = [], []
        for task in self._running:
            slot, query = task.slot, task.query
            assert slot
            new = len(query.tokens) - len(slot.tokens)
            size = new + branch_tokens(query.branches)
            wanted = sum(part.wanted is not None for part in (query, *query.branches))
            if (
                size <= room
                and wanted <= rows
                and leaf_count(query.branches) - 1 <= len(slots.free)
            ):
                runs += slots.lay_out(slot, query)
                answered.append((task, wanted))
                room, rows = room - size, rows - wanted
            elif chunk := query.tokens[len(slot.tokens) : -1][:room]:
                runs.append(slots.extend(slot, chunk))
                room -= len(chunk)
            else:
                continue
            served.append(task)
        return runs, served, answered
