"""Runs many jobs in shared passes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

from tokentrie.decode.query import MAX_LEAVES, Job, Query, Rows, common_length
from tokentrie.engine.engine import Check, Engine
from tokentrie.engine.slots import Slot, branch_tokens, leaf_count
from tokentrie.errors import Error
from tokentrie.runtime.context import MAX_ROWS, Run

T = TypeVar("T")

_GROUP: Final = 256  # jobs that are started, and so hold memory, at one time
_MOST_RUNNING: Final = MAX_ROWS - MAX_LEAVES - 2  # leaves sequences for one whole tree
_CELLS: Final = 4096  # a wave may grow the cache this far
_ANSWER_ALLOWANCE: Final = 48
_WORTH_WAITING: Final = 16  # tokens that a request shares with one still being evaluated


@dataclass(slots=True, eq=False)
class _Task(Generic[T]):
    index: int
    job: Job[T]
    query: Query

    @property
    def allowance(self) -> int:
        """Cells set aside for the rest of the answer: a long one is likely to go on."""
        written = len(self.query.tokens) - self.query.stats.prompt_tokens
        return max(_ANSWER_ALLOWANCE, written)


class Batcher(Generic[T]):
    """Admits jobs while cells last, lets that wave finish, and starts the next on a tidy cache."""

    def __init__(
        self, engine: Engine, finish: Callable[[int, T | Error], None], check: Check
    ) -> None:
        self._engine, self._slots, self._finish, self._check = engine, engine.slots, finish, check
        model = engine.context.model
        self._shares = model.rolls_back and not model.window
        self._waiting: deque[_Task[T]] = deque()
        self._running: dict[Slot, _Task[T]] = {}
        self._unfinished = 0
        self._draining = False  # the wave has no cells left for another job

    @property
    def crowd(self) -> int:
        """About how many jobs share the passes."""
        jobs = len(self._running) if self._draining else self._unfinished
        return max(1, min(jobs, _MOST_RUNNING)) if self._shares else 1

    def run(self, jobs: Sequence[Job[T]]) -> None:
        self._unfinished = len(jobs)
        for first in range(0, len(jobs), _GROUP):
            tasks = [
                _Task(index, job, query)
                for index, job in enumerate(jobs[first : first + _GROUP], first)
                if (query := self._resume(index, job, None))
            ]
            # Neighbours in this order share the longest prefixes.
            self._waiting = deque(sorted(tasks, key=lambda task: task.query.tokens))
            while self._waiting:
                if self._shares and len(self._waiting) > 1:
                    self._wave()
                else:
                    task = self._waiting.popleft()
                    while self._answer_alone(task):
                        pass

    def _resume(self, index: int, job: Job[T], rows: Rows | None) -> Query | None:
        try:
            return next(job) if rows is None else job.send(rows)
        except StopIteration as stop:
            outcome = stop.value
        except Error as error:
            self._check()  # what stops the whole call is no outcome of one job
            outcome = error.with_traceback(None)  # its frames would keep the whole batch
        self._unfinished -= 1
        try:
            self._finish(index, outcome)
        finally:
            del outcome  # if it is raised, it refers to this frame
        return None

    def _advance(self, task: _Task[T], rows: Rows) -> bool:
        """Whether the job goes on."""
        if query := self._resume(task.index, task.job, rows):
            task.query = query
        return query is not None

    def _answer_alone(self, task: _Task[T]) -> bool:
        return self._advance(task, self._engine.answer(task.query, self._check))

    def _wave(self) -> None:
        """Its first query runs alone, which may restore a prefix or grow the cache, and so always
        gets somewhere. If cells run out later, the jobs go back to wait for the next wave.
        """
        engine, slots = self._engine, self._slots
        need = sum(len(task.query.tokens) + task.allowance for task in self._waiting)
        engine.make_room(min(need, _CELLS))
        first = self._waiting.popleft()
        self._running = {slots.main: first} if self._answer_alone(first) else {}
        while True:
            self._settle()
            self._admit()
            runs, served, answered = self._pack()
            if not runs:
                self._waiting.extendleft(reversed(self._running.values()))
                self._draining = False
                return
            rows = engine.evaluate(runs, [task.query.stats for task in served], self._check)
            for slot, count in answered:
                if not self._advance(self._running[slot], rows[:count]):
                    del self._running[slot]
                del rows[:count]

    def _settle(self) -> None:
        """Leaves each slot with a start of its query. Finished ones stay, to offer prefixes."""
        slots = self._slots
        for slot in [slots.main, *slots.others]:
            task = self._running.get(slot)
            target = task.query.resumable if task else []
            slots.settle(slot, target)
            if task and (common := common_length(slot.tokens, target)) < len(slot.tokens):
                slots.rewind(slot, common)

    def _admit(self) -> None:
        slots, context, running = self._slots, self._engine.context, self._running
        while self._waiting and len(running) < _MOST_RUNNING:
            task = self._waiting[0]
            tokens, stats = task.query.resumable, task.query.stats
            pending = sum(len(t.query.tokens) - len(slot.tokens) for slot, t in running.items())
            if pending >= context.batch_size:
                return
            have = {s: common_length(s.tokens, tokens) for s in [slots.main, *slots.others]}
            source = max(have, key=have.__getitem__)
            coming = max(
                (common_length(t.query.tokens, tokens) for t in running.values()), default=0
            )
            need = pending + len(task.query.tokens) - have[source]
            need += sum(other.allowance for other in [task, *running.values()])
            self._draining = slots.used + need > context.cells
            if self._draining or coming - have[source] >= _WORTH_WAITING:
                return
            running[slots.fork(source, have[source])] = self._waiting.popleft()
            if not stats.passes:
                stats.reused_tokens = min(have[source], stats.prompt_tokens)
            if len(slots.free) < MAX_LEAVES:
                slots.release(next(slot for slot in slots.others if slot not in running))

    def _pack(self) -> tuple[list[Run], list[_Task[T]], list[tuple[Slot, int]]]:
        """Fills a batch, oldest job first: with its whole query if that fits, or else with part.

        Returns the runs, the jobs that they serve, and the rows of each slot that is answered.
        """
        slots, context = self._slots, self._engine.context
        room, rows = min(context.batch_size, context.cells - slots.used), MAX_ROWS
        runs: list[Run] = []
        served, answered = [], []
        for slot, task in self._running.items():
            query = task.query
            size = len(query.tokens) - len(slot.tokens) + branch_tokens(query.branches)
            sets = [query.wanted, *(branch.wanted for branch in query.branches)]
            wanted = len(sets) - sets.count(None)
            sequences = leaf_count(query.branches) - 1
            if size <= room and wanted <= rows and sequences <= len(slots.free):
                runs += slots.lay_out(slot, query)
                answered.append((slot, wanted))
                room, rows = room - size, rows - wanted
            elif chunk := query.tokens[len(slot.tokens) : -1][:room]:
                runs.append(slots.extend(slot, chunk))
                room -= len(chunk)
            else:
                continue
            served.append(task)
        return runs, served, answered
