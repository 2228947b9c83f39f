"""An SDK's requests with `task=`. Only fields that the model writes leave the caller's thread."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from tokentrie.constraints.constraint import Constraint
from tokentrie.engine.ticket import Done
from tokentrie.errors import InputError
from tokentrie.events import Text
from tokentrie.options import Settings
from tokentrie.result import Result
from tokentrie.tasks.decisions import UNCHECKED
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.host import Shown
from tokentrie.tasks.predictor import Prediction, Predictor
from tokentrie.tasks.task import as_task

if TYPE_CHECKING:
    from tokentrie.decode.answer import Answer, Piece
    from tokentrie.decode.query import Job

Listener: TypeAlias = "Callable[[Piece], None] | None"

_UNUSABLE: Final = ("raw", "prefill", "lazy", "system", "examples")


def constraint_in_force(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """With a task, the constraint that stands beside it, or else the one it was learned for."""
    if "task" not in given:
        return given
    return {key: given.get(key, own) for key, own in as_task(given["task"]).constraint.items()}


def checked_text(predictor: Predictor, prompt: object, settings: Settings) -> Utterance:
    if name := next((name for name in _UNUSABLE if getattr(settings, name)), None):
        raise InputError(f"{name} cannot be used with a task")
    if settings.logprobs is not None:
        raise InputError("logprobs cannot be used with a task; its answers have a probability")
    return predictor.utterance(prompt, settings.language, settings.now)


class TaskAnswer:
    def __init__(
        self,
        predictor: Predictor,
        prompt: object,
        settings: Settings,
        write: Callable[[str, Shown, Constraint, Listener], Answer],
        on_text: Listener,
    ) -> None:
        self.predictor, self._write, form = predictor, write, predictor.form
        self.text = checked_text(predictor, prompt, settings)
        makes_all = form.makes_calls and not settings.withhold
        self._thresholds = predictor.thresholds(
            UNCHECKED if makes_all else settings.min_probability
        )
        self._on_text, self._started = None if form.makes_calls else on_text, time.perf_counter()
        self.prediction: Prediction | None = None

    def run(self) -> Job[Callable[[], Result]] | Done[Callable[[], Result]]:
        """As `Answer.run`."""
        predictor = self.predictor
        prediction = self.prediction or predictor.predict_one(self.text, None)
        prediction = predictor.held_to(prediction, self._thresholds)
        finish = functools.partial(predictor.result, prediction, self._started)
        if prediction.needs_model:
            constraint, shown = predictor.around(prediction), predictor.learned.shown
            answer = self._write(prediction.text, shown, constraint, self._on_text)
            return _finishing(answer, finish)
        if not self._on_text:
            return Done(finish)
        result = finish()
        if result.text:
            self._on_text((Text(result.text), predictor.form.has_fields))
        return Done(lambda: result)


def _finishing(answer: Answer, finish: Callable[[Result], Result]) -> Job[Callable[[], Result]]:
    written = yield from answer.run()
    return lambda: finish(written())


def predict_together(answers: Iterable[object]) -> None:
    """Reads the texts of those that have a task, which is faster than one by one."""
    own = [answer for answer in answers if isinstance(answer, TaskAnswer)]
    for predictor, run in itertools.groupby(own, lambda answer: answer.predictor):
        group = list(run)
        predictions = predictor.predict([answer.text for answer in group], None)
        for answer, prediction in zip(group, predictions, strict=True):
            answer.prediction = prediction
