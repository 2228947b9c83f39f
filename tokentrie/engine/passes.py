"""Decides which tasks have a slot, and which of their tokens go into the next pass."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

from tokentrie.decode.query import Query, common_length
from tokentrie.engine.engine import SHARED_CELLS, Engine
from tokentrie.engine.slots import Slot, leaf_count
from tokentrie.engine.task import Task
from tokentrie.runtime.context import MAX_ROWS, Run

_Task: TypeAlias = Task[Any]

_FOR_EACH_KEPT: Final = 8  # seats, for each one that bulk tasks leave to others
_ANSWER_ALLOWANCE: Final = 48  # cells
_WORTH_WAITING: Final = 16  # tokens that a request shares with one still being evaluated
_LONG_PROMPT: Final = 4  # batches
_TURN_SECONDS: Final = 0.1


class _UnwantedPassError(Exception):
    """Every task that the pass serves has been stopped."""


def _query(task: _Task) -> Query:
    assert task.query
    return task.query


def _allowance(query: Query) -> int:
    """Cells set aside for the rest of the answer: a long one is likely to go on."""
    return max(_ANSWER_ALLOWANCE, len(query.tokens) - query.stats.prompt_tokens)


def _turn(task: _Task) -> tuple[bool, float, list[int]]:
    """Who has had least goes first. Neighbours among bulk tasks share the longest prefixes."""
    query = _query(task)
    return (True, 0, query.tokens) if task.bulk else (False, query.stats.model_seconds, [])


class Passes:
    def __init__(self, engine: Engine) -> None:
        self.engine, self._slots = engine, engine.slots
        self.demand = 0
        """How many tasks want the model."""
        self._seats: dict[_Task, Slot] = {}
        self._blocked: _Task | None = None  # the first that had to wait for lack of cells

    def crowd(self) -> int:
        """About how many tasks share the passes."""
        tasks = len(self._seats) if self._blocked else self.demand
        return max(1, min(tasks, self._slots.capacity))

    def run(self, tasks: Sequence[_Task], look_in: Callable[[], None]) -> None:
        """One pass. The tasks that it answers go on to their next query."""

        def check() -> None:
            look_in()
            if all(task.done for task in served):
                raise _UnwantedPassError

        try:
            self._seat(tasks)
            lengths = {slot: len(slot.tokens) for slot in self._seats.values()}
            runs, served, answered = self._pack()
            try:
                rows = self.engine.evaluate(runs, [_query(task).stats for task in served], check)
            except _UnwantedPassError:
                self._slots.undo(lengths)
                self._unseat(list(self._seats))
                return
        except Exception as error:  # the context may now hold anything
            for task in [task for task in self._seats if task in tasks] or tasks[:1]:
                task.fail(copy.copy(error).with_traceback(error.__traceback__))
            self._seats = {}
            self._slots.reset()
            return
        for task, count in answered:
            if not task.done:
                task.resume(rows[:count])
            del rows[:count]
        self._unseat([task for task in self._seats if task.done])

    def _unseat(self, tasks: Sequence[_Task]) -> None:
        """Their slots stay, to offer prefixes."""
        for task in tasks:
            slot = self._seats.pop(task)
            slot.busy, slot.awaited = False, not task.done

    def _seat(self, tasks: Sequence[_Task]) -> None:
        """Leaves each seated task's slot with a start of its query, and cells for the rest."""
        engine, seats = self.engine, self._seats
        self._unseat([task for task in seats if task not in tasks])
        waiting = sorted((task for task in tasks if task not in seats), key=_turn)
        if waiting and waiting[0] is self._blocked and self._is_overdue(waiting[0]):
            self._unseat(list(seats))
        elif seats and self._slots.others:
            for slot in self._slots.all:
                if not slot.busy:
                    self._slots.settle(slot, [])
            lost = [t for t in seats if not self._slots.follow(seats[t], _query(t).resumable)]
            waiting[:0] = lost
            self._unseat(lost)
            if not engine.find_room(sum(self._pending().values())):
                waiting[:0] = seats
                self._unseat(list(seats))
        if not seats or not self._slots.others:
            task = next(iter(seats), None) or waiting.pop(0)
            is_new, seats[task] = task not in seats, self._slots.main
            engine.place_alone(_query(task), is_new=is_new)
        most = self._slots.capacity
        self._blocked = waiting[0] if waiting and most == 1 else None
        for task in waiting:
            if len(seats) >= most - task.bulk * (most // _FOR_EACH_KEPT) or self._blocked:
                break
            if not self._admit(task) and task.bulk:
                break

    def _is_overdue(self, task: _Task) -> bool:
        """Where tasks cannot share they take turns, which grow so that changing costs little."""
        due = 2 * _query(task).stats.model_seconds + _TURN_SECONDS
        return not task.bulk and all(
            other.bulk or _query(other).stats.model_seconds > due for other in self._seats
        )

    def _pending(self) -> dict[_Task, int]:
        """The tokens that each seated task has yet to have evaluated, in the order of service."""
        sizes = {task: _query(task).size - len(slot.tokens) for task, slot in self._seats.items()}
        return dict(sorted(sizes.items(), key=lambda pair: (pair[0].bulk, pair[0].bulk or pair[1])))

    def _admit(self, task: _Task) -> bool:
        engine, query, pending = self.engine, _query(task), self._pending()
        source, have = self._slots.closest(query.resumable)
        size = query.size - have
        ahead = [n for other, n in pending.items() if task.bulk or (n <= size and not other.bulk)]
        if sum(ahead) >= engine.context.batch_size:
            return False
        others = [_query(other) for other in pending]
        coming = max(common_length(other.tokens, query.resumable) for other in others)
        is_being_saved = any(0 < slot.save_at <= have for slot in self._seats.values())
        if coming - have >= _WORTH_WAITING or is_being_saved:
            return False
        need = sum(pending.values()) + sum(map(_allowance, [query, *others]))
        most = SHARED_CELLS + have if task.bulk else engine.most_cells
        if slot := engine.place_beside(query, source, have, need, most):
            slot.useful *= not task.bulk  # a copy of each prompt would slow the whole call
            self._seats[task] = slot
        else:
            self._blocked = task
        return slot is not None

    def _pack(self) -> tuple[list[Run], list[_Task], list[tuple[_Task, int]]]:
        """Fills a batch: with a task's whole query if that fits, or else with part of it.

        Returns the runs, the tasks that they serve, and the rows of each task that is answered.
        """
        slots, batch = self._slots, self.engine.context.batch_size
        room, largest, rows, hurried = batch, batch, MAX_ROWS, False
        runs: list[Run] = []
        served, answered = [], []
        pending = self._pending()
        if not slots.forks and (guessing := [task for task in pending if _query(task).branches]):
            # Wrong guesses can be taken back only from a short pass, and must be its last cells.
            pending = {task: pending[task] for task in guessing[:1]}
            largest = self.engine.context.rollback + 1
        for task, size in pending.items():
            query, slot = _query(task), self._seats[task]
            if not (task.bulk or size > _LONG_PROMPT * batch):
                hurried = True
            elif hurried:  # somebody is waiting for this pass, so it is kept short
                room, hurried = min(room, batch // 4), False
            sets = [query.wanted, *(branch.wanted for branch in query.branches)]
            wanted = len(sets) - sets.count(None)
            fits = size <= min(room, largest) and wanted <= rows and not slot.save_at
            if fits and leaf_count(query.branches) - 1 <= len(slots.free):
                runs += slots.lay_out(slot, query)
                answered.append((task, wanted))
                room, rows = room - size, rows - wanted
            elif chunk := query.tokens[len(slot.tokens) : slot.save_at or -1][:room]:
                runs.append(slots.extend(slot, chunk))
                room -= len(chunk)
            else:
                continue
            served.append(task)
        return runs, served, answered
