"""What becomes of examples when a task is tried on them: its mistakes and its held-out answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tokentrie.errors import NoAnswerError, Problem
from tokentrie.examples.forms import Form
from tokentrie.examples.pairs import HeldOut, same
from tokentrie.examples.validity import has_gaps
from tokentrie.progress import Progress
from tokentrie.tasks.decisions import Decision
from tokentrie.tasks.heads.calibration import PlattScaling, fit_platt_scaling
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.settings import TRAINING
from tokentrie.tasks.writing import Attempt, fits


class Trial(NamedTuple):
    sample: Sample
    decision: Decision

    @property
    def value(self) -> Any:
        """Without the calls that are withheld. A NoAnswerError if there is no answer."""
        outcome = self.decision.outcome
        return outcome if isinstance(outcome, NoAnswerError) else outcome.value


def mistakes(trials: Iterable[Trial], form: Form) -> Iterator[Problem]:
    """Those of a finished task, on its own examples."""
    for trial in trials:
        sample, value = trial.sample, trial.value
        start = repr(sample.text.string[:50] + "..." * (len(sample.text.string) > 50))
        if isinstance(value, NoAnswerError):
            yield Problem(sample.example, f"the finished task has no answer for {start}: {value}")
        elif not fits(value, sample.value, gaps_fit=True):
            answer = "something else" if has_gaps(value) else form.text(value)
            yield Problem(
                sample.example, f"the finished task still answers {start} with {answer:.200}"
            )


def held_out_answers(
    trials: Sequence[Trial], form: Form, write: Callable[[Sample, Any], Attempt], progress: Progress
) -> tuple[list[HeldOut], PlattScaling]:
    """Also gives the calibration of what a model writes. `write` has it fill a draft's gaps."""

    def plain(value: Any) -> Any:
        return form.plain(form.text(value))

    answers, left = [], TRAINING.most_written
    gaps = sum(has_gaps(trial.value) for trial in trials)
    with progress(min(gaps, left), "generating") as tick:
        for trial in trials:
            if isinstance(trial.value, NoAnswerError):
                answers.append((trial, Attempt(None, 0)))
            elif not has_gaps(trial.value):
                answers.append((trial, Attempt(plain(trial.value), 1)))
            elif (left := left - 1) >= 0:
                answers.append((trial, write(trial.sample, trial.value)))
                tick()
            else:
                break  # the trials are in random order, so stopping early favours none
    writing = fit_platt_scaling(
        [
            (written.chance, same(written.value, plain(trial.sample.value)))
            for trial, written in answers
            if has_gaps(trial.value) and fits(trial.value, trial.sample.value, gaps_fit=True)
        ]
    )
    held_out = []
    for trial, (answer, chance) in answers:
        (example, _, text, _, expected), (draft, _, probability, in_scope, _) = trial
        probability *= writing(chance) if has_gaps(trial.value) else chance
        confidence = {name: in_scope * each for name, each in draft.confidence.items()}
        held_out.append(
            HeldOut(example, text.string, plain(expected), answer, probability, confidence)
        )
    return sorted(held_out, key=lambda each: each.index), writing
