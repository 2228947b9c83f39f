"""A task: what was learned from examples, and all that a device needs to answer with it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import threading
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Final, Literal, TypedDict, Unpack, overload

from tokentrie.checks import check_language, check_now, check_number, check_thresholds
from tokentrie.constraints.payload import present
from tokentrie.errors import Error, ExampleWarning, InputError, Problem
from tokentrie.evidence.names import Aliases
from tokentrie.evidence.reasons import MinProbability
from tokentrie.examples.files.library import Labelled, from_file
from tokentrie.examples.pairs import HeldOut
from tokentrie.interrupts import Limits, interruptible
from tokentrie.messages import Said
from tokentrie.options import Choices, ConstraintOptions, refuse_unknown
from tokentrie.progress import ErrorNotes, progress_bar
from tokentrie.reports.report import Report
from tokentrie.result import Result
from tokentrie.tasks import on_demand, task_file
from tokentrie.tasks.host import AUTO, Host, Learning, alone
from tokentrie.tasks.learned import Learned
from tokentrie.tasks.plans.plan import methods
from tokentrie.tasks.predictor import Predictor
from tokentrie.tasks.sections import aligned_buffer

_GROUP: Final = 2048  # texts of `predict_many` that are under way, and so hold memory
_MODIFIERS: Final = frozenset({"tool_choice", "parallel_tool_calls", "tree_mode"})
_LEARNING_OPTIONS: Final = (
    "choices, schema, skeleton, tools, encoder, language, now, threads, progress, timeout and "
    "cancel. Those for a file go to read_examples"
)


class PredictOptions(TypedDict, total=False):
    """The options of `Task.predict`. None always means the default."""

    schema: object
    skeleton: object
    choices: Choices | None
    tools: Sequence[object] | None
    aliases: Aliases | None
    now: datetime | None
    language: str | None
    min_probability: MinProbability
    threads: int | None
    timeout: float | None
    cancel: threading.Event | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A constraint, and what was learned from examples about filling it.

    Make one with `Task.learn`, `SDK.learn` or `Task.load`. It answers with a small sentence
    encoder, and needs a language model only for fields that are generated. Any number of threads
    may share one, and it can be pickled.

    Attributes:
        constraint: One of the keywords `schema`, `choices`, `skeleton` and `tools`, with its value
            as JSON.
        report: How well it answers examples that it has not seen, by cross-validation.
        held_out: The answers of cross-validation. They are not saved.
        problems: The doubtful examples, such as one that contradicts another. They are not saved.

    Its other fields, `learned`, `typed` and `lessons`, are internal.

    >>> examples = [("Hello", "greet"), ("Hi", "greet"), ("See you", "leave"), ("Bye", "leave")]
    >>> task = Task.learn(examples, choices=["greet", "leave"])
    >>> task.save("chat.task")
    >>> Task.load("chat.task").predict("Hello there").value
    'greet'
    """

    constraint: dict[str, Any]
    learned: Learned
    report: Report
    held_out: tuple[HeldOut, ...] = ()
    problems: tuple[Problem, ...] = ()
    typed: Mapping[str, Any] | None = None
    """The constraint as it was given, if that was in this process."""
    lessons: bytes | None = None
    """Its examples, for `teach`. They are saved only `with_examples`, and never pickled."""

    @classmethod
    def learn(
        cls,
        examples: Labelled = (),
        *,
        encoder: str | os.PathLike[str] = AUTO,
        language: str | None = None,
        now: datetime | None = None,
        threads: int | None = None,
        progress: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **constraint: Unpack[ConstraintOptions],
    ) -> Task:
        """Learns from (text, expected) pairs, with no language model.

        Args:
            examples: Pairs, dicts with the keys `text` and `expected`, or the path of a file that
                `read_examples` reads. A file needs no constraint, and `choices` with telling
                names need no examples.
            encoder: A sentence encoder's name or path. By default it suits the language.
            language: Such as "de" or "en-GB". By default it is worked out from the texts.
            now: What "tomorrow" counts from in examples that have no `now` key of their own.
            threads: By default one for each big core.
            progress: Whether to show progress bars.
            timeout: Seconds, after which it raises DeadlineError.
            cancel: An event that makes it raise CancelledError.
            constraint: One of `choices`, `schema`, `skeleton` and `tools`. With None among the
                choices, or a schema that may be null, that is the answer to an unknown subject.

        Raises:
            ExampleError: If examples are malformed or break the constraint.
            InputError: If a field can be neither classified nor quoted. `SDK.learn` takes those.

        >>> examples = [(f"Wait {n} minutes", {"minutes": n}) for n in (2, 5, 10, 15, 30, 45)]
        >>> schema = {"type": "object", "properties": {"minutes": {"type": "integer"}}}
        >>> task = Task.learn(examples, schema=schema, language="en")
        >>> task.predict("Wait twenty minutes").value
        {'minutes': 20}
        """
        with interruptible(Limits(timeout, cancel).check):
            options = Learning(encoder, language, now, progress)
            return learn_task(examples, constraint, alone(_checked_threads(threads)), options)

    def teach(
        self,
        examples: Labelled,
        *,
        now: datetime | None = None,
        threads: int | None = None,
        progress: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Task:
        """A new task that also gets these right. They overrule older examples with the same text.

        A task from a file must have been saved `with_examples`, or this raises TaskError.

        Args:
            examples: The corrections, in any form that `learn` takes.
            now, threads, progress, timeout, cancel: As for `learn`.

        >>> task = Task.learn(choices=["greet", "leave"])
        >>> task.teach([("Cheerio", "leave")]).predict("Cheerio").value
        'leave'
        """
        with interruptible(Limits(timeout, cancel).check):
            return teach_task(
                self, examples, now, alone(_checked_threads(threads)), progress=progress
            )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Task:
        """Opens the task that `save` wrote to `path`. Raises TaskError for any other file.

        The file is read whole, and read again only once it has changed.

        >>> Task.learn(choices=["greet", "leave"]).save("chat.task")
        >>> Task.load("chat.task").constraint
        {'choices': ['greet', 'leave']}
        """
        return task_file.read_task(path, _restored)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        with_encoder: bool = True,
        with_examples: bool = False,
    ) -> None:
        """Writes one file with all that a device needs. It appears whole or not at all.

        Args:
            path: Where to write it. Any file there is replaced.
            with_encoder: Without it the file is far smaller, and the encoder is found by its name.
            with_examples: Whether the file may hold text from the examples, which `teach`
                needs. A task that cannot work without any raises TaskError unless it may.

        >>> Task.learn(choices=["greet", "leave"]).save("chat.task", with_examples=True)
        """
        if not isinstance(with_encoder, bool) or not isinstance(with_examples, bool):
            raise InputError("with_encoder and with_examples must be True or False")
        stored = self._stored if with_examples else on_demand.without_examples(self._stored)
        task_file.write_task(stored, path, with_encoder=with_encoder)

    def predict(self, text: Said, **options: Unpack[PredictOptions]) -> Result:
        """The answer to a text, or to the user's last message of a list.

        Raises NoAnswerError if the text lacks a required value or gives a forbidden one. A call
        with such an argument, or one that was not asked for, goes to `withheld_calls` instead.

        Args:
            text: A string or a list of messages.
            options: Any of the following.

        Options:
            now: What "tomorrow" counts from. By default it is the device's clock.
            language: That of the text's numbers and dates, if it is not the task's.
            min_probability: Under which a call is withheld, as a number or a dict by tool.
            tools, schema, choices, skeleton: Today's constraint, with your Python types. Its enums
                may differ from the learned ones, and tools or choices may be gone.
            aliases: Other words for enum values, such as `{"living_room": ["lounge"]}`.
            threads, timeout, cancel: As for `learn`.

        >>> task = Task.learn(choices=["weather", "music"])
        >>> task.predict("Will it rain tomorrow?").value
        'weather'
        """
        call = _Call(options)
        with interruptible(call.check):
            predictor = self._alone.beside(call.beside)
            prediction = predictor.predict_one(
                predictor.utterance(text, call.language, call.now), call.threads
            )
            prediction = predictor.held_to(prediction, predictor.thresholds(call.min_probability))
            return predictor.result(prediction, call.started)

    @overload
    def predict_many(
        self,
        texts: Iterable[Said],
        *,
        progress: bool = ...,
        return_errors: Literal[False] = ...,
        **options: Unpack[PredictOptions],
    ) -> list[Result]: ...

    @overload
    def predict_many(
        self,
        texts: Iterable[Said],
        *,
        progress: bool = ...,
        return_errors: Literal[True],
        **options: Unpack[PredictOptions],
    ) -> list[Result | Error]: ...

    def predict_many(
        self,
        texts: Iterable[Said],
        *,
        progress: bool = False,
        return_errors: bool = False,
        **options: Unpack[PredictOptions],
    ) -> Sequence[Result | Error]:
        """What `predict` gives for each text, in order. It is faster than a loop.

        Args:
            texts: Strings, or lists of messages.
            progress: Whether to show a progress bar.
            return_errors: Whether a text that fails leaves its error in its place, and does not
                raise it.
            options: As for `predict`. `timeout` and `cancel` cover the whole call.

        >>> task = Task.learn(choices=["weather", "music"])
        >>> [each.value for each in task.predict_many(["Will it rain?", "Play some jazz"])]
        ['weather', 'music']
        """
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise InputError("texts must be a list of texts")
        call = _Call(options)
        listed, outcomes = list(texts), dict[int, Result | Error]()
        with interruptible(call.check), progress_bar(len(listed), shown=progress) as tick:
            predictor = self._alone.beside(call.beside)
            thresholds = predictor.thresholds(call.min_probability)
            noting = ErrorNotes(outcomes, "text {} of predict_many", tick, keeps=return_errors)
            for first in range(0, len(listed), _GROUP):
                checked = {}
                for index, text in enumerate(listed[first : first + _GROUP], first):
                    with noting(index):
                        checked[index] = predictor.utterance(text, call.language, call.now)
                predictions = predictor.predict([*checked.values()], call.threads)
                with contextlib.closing(predictions):
                    for index, prediction in zip(checked, predictions, strict=True):
                        with noting(index):
                            own = predictor.held_to(prediction, thresholds)
                            outcomes[index] = predictor.result(own, call.started)
        return [outcomes[index] for index in range(len(listed))]

    @property
    def fields(self) -> dict[str, str]:
        """Whether each field is "classified", "quoted", "generated" or "fixed".

        The whole answer is "", and `[]` stands for any item of a list.
        """
        return methods(self.learned.plan)

    @property
    def language(self) -> str | None:
        """The tag of its examples' language, such as "en". A file of format 1 has none."""
        return self.learned.lexicon.language if self.learned.lexicon else None

    def predictor(self, host: Host) -> Predictor:
        """Internal: what answers with this task on the SDK's device and model, its `host`."""
        return Predictor(self.learned, self.typed or self.constraint, host)

    @functools.cached_property
    def _alone(self) -> Predictor:
        return self.predictor(alone())

    @property
    def _stored(self) -> task_file.Stored:
        return task_file.Stored(self.constraint, self.learned, self.report, self.lessons)

    def __repr__(self) -> str:
        return f"<Task of {next(iter(self.constraint))}: {self.fields}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes, which may lack the types that it was learned with."""
        stored = self._stored._replace(lessons=None)
        return _unpickled, (b"".join(task_file.to_bytes(stored, with_encoder=True)),)


def learn_task(
    examples: object, constraint: Mapping[str, Any], host: Host, options: Learning
) -> Task:
    refuse_unknown(constraint, ConstraintOptions.__optional_keys__ - _MODIFIERS, _LEARNING_OPTIONS)
    with from_file(examples, present(**constraint)) as (listed, given):
        return _warned(on_demand.learn(listed, given, host, options))


def teach_task(
    task: Task, examples: object, now: datetime | None, host: Host, *, progress: bool
) -> Task:
    with from_file(examples, task.constraint) as (listed, _):
        return _warned(on_demand.teach(task, listed, now, host, progress=progress))


def _warned(task: Task) -> Task:
    if task.problems:
        warnings.warn(ExampleWarning.of(task.problems), stacklevel=4)
    return task


def as_task(given: Any) -> Task:
    return given if isinstance(given, Task) else Task.load(given)


class _Call:
    """The options of `predict`, checked."""

    def __init__(self, options: PredictOptions) -> None:
        refuse_unknown(options, PredictOptions.__optional_keys__)
        given: dict[str, Any] = {name: each for name, each in options.items() if each is not None}
        self.started, self.threads = (
            time.perf_counter(),
            _checked_threads(given.pop("threads", None)),
        )
        self.check = Limits(given.pop("timeout", None), given.pop("cancel", None)).check
        self.language, self.now = given.pop("language", None), given.pop("now", None)
        if self.language is not None:
            check_language(self.language)
        check_now(self.now)
        self.min_probability = given.pop("min_probability", None)
        check_thresholds(self.min_probability)
        self.beside = given


def _checked_threads(threads: int | None) -> int | None:
    if threads is not None:
        check_number("threads", threads, 1, 256, whole=True)
    return threads


def _restored(stored: task_file.Stored) -> Task:
    return Task(stored.constraint, stored.learned, stored.report, lessons=stored.lessons)


def _unpickled(data: bytes) -> Task:
    (aligned := aligned_buffer(len(data)))[:] = data
    return _restored(task_file.from_bytes(aligned))
