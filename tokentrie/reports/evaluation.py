"""Asks for the answer to each example, and scores them."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tokentrie.errors import (
    ExampleError,
    GenerationError,
    InputError,
    Problem,
    PromptTooLongError,
)
from tokentrie.examples.forms import Compile, Form, form_of
from tokentrie.examples.pairs import Example, pairs, same
from tokentrie.interrupts import checkpoint
from tokentrie.json_data import as_data
from tokentrie.messages import last_said
from tokentrie.progress import Progress
from tokentrie.reports.report import Report
from tokentrie.reports.scoring import Answer, Scorer, terms_of
from tokentrie.result import Result


class EvaluatedTask(NamedTuple):
    constraint: Mapping[str, Any]
    learned_values: object
    check_text: Callable[[str], object]
    """Raises for a text that the task cannot read."""


class Evaluation:
    def __init__(
        self, given: Mapping[str, Any], compile: Compile, task: EvaluatedTask | None
    ) -> None:
        """`given` holds the keywords of `generate` that describe the constraint."""
        self._form: Form | None = None
        self._task = task
        if task:
            self._form = form_of(task.constraint)
            terms, makes_calls = terms_of(task.learned_values), self._form.makes_calls
            self._only_calls = makes_calls
        else:
            constraint = compile(given)
            terms, makes_calls = terms_of(constraint.source), constraint.tools is not None
            self._only_calls = makes_calls and constraint.source is None  # no schema beside them
            kinds = given.keys() & {"schema", "choices", "skeleton", "tools", "grammar"}
            if len(kinds) == 1:
                with contextlib.suppress(InputError):  # what cannot be learned has no form
                    self._form = form_of({kind: given[kind] for kind in kinds}, compile)
            if constraint.tools:
                terms |= constraint.tools.named.keys()
        self._scorer = Scorer(terms | terms_of(self._form and self._form.saved), makes_calls)

    def run(self, examples: object, ask: Callable[[Example], Result], progress: Progress) -> Report:
        """One request at a time, so that each is timed as a lone one would be."""
        checked, problems = self._checked(pairs(examples))
        answers, seconds = [], []
        with progress(len(checked), "answering") as tick:
            for index, example in enumerate(checked):
                text, expected = last_said(example.text), example.expected
                started = time.perf_counter()
                try:
                    result = ask(example)
                except (GenerationError, PromptTooLongError) as error:
                    checkpoint()  # a cancel or a deadline is no one example's failure
                    answers.append(Answer(index, text, expected, None, None, str(error)))
                else:
                    seconds.append(time.perf_counter() - started)
                    value = self._value(result, expected)
                    answers.append(Answer(index, text, expected, value, result.probability))
                tick()
        report = self._scorer.report(answers)
        return dataclasses.replace(report, problems=tuple(problems), seconds=tuple(seconds))

    def _checked(self, examples: list[Example]) -> tuple[list[Example], list[Problem]]:
        """Normalizes the expected values. One that the constraint forbids stays, as a problem."""
        checked, malformed, problems = [], [], []
        for index, (text, expected, now) in enumerate(examples):
            checkpoint()
            try:
                value = as_data(expected)
                if self._task:
                    self._task.check_text(last_said(text))
            except InputError as error:
                malformed.append(Problem(index, str(error)))
                continue
            try:
                if form := self._form:
                    value = form.plain(form.text(form.for_text(last_said(text)).draft(value)))
            except InputError as error:
                problems.append(Problem(index, str(error)))
            checked.append(Example(text, value, now))
        if malformed:
            raise ExampleError(malformed)
        return checked, problems

    def _value(self, result: Result, expected: Any) -> Any:
        if result.tool_calls or self._only_calls:
            return as_data(result.tool_calls)
        if not self._form:
            return as_data(result.value)
        with contextlib.suppress(InputError):
            # A Python type fills in defaults, which an expected instance of it has too.
            if same(loaded := as_data(result.value), expected):
                return loaded
        return self._form.plain(result.text)
