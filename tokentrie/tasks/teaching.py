"""A task with more examples, which it must get right."""

from __future__ import annotations

import dataclasses
import json
import random
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Final

from tokentrie.checks import check_now
from tokentrie.errors import InputError, NoAnswerError, Problem, TaskError
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.pairs import MAX_EXAMPLES, pairs, same
from tokentrie.reports.scoring import terms_of
from tokentrie.tasks.conversations.texts import recent_turns
from tokentrie.tasks.encoder.states import Reading
from tokentrie.tasks.encoder.utterance import MODEL
from tokentrie.tasks.heads.classifier import Classifier
from tokentrie.tasks.heads.corrections import corrected
from tokentrie.tasks.heads.datasets import ClassifierData, Sample
from tokentrie.tasks.heads.scope import admitting
from tokentrie.tasks.host import Host
from tokentrie.tasks.learned import Learned, layers_read
from tokentrie.tasks.learning import Opened, fit, open_reader
from tokentrie.tasks.lessons import Lessons, as_lessons
from tokentrie.tasks.plans.conversions import moment_forms
from tokentrie.tasks.plans.occurrences import UNFOUND
from tokentrie.tasks.plans.plan import Branch, Fixed, generated_gaps
from tokentrie.tasks.predictor import Predictor
from tokentrie.tasks.recall import digest
from tokentrie.tasks.samples import checked_samples
from tokentrie.tasks.settings import TRAINING
from tokentrie.tasks.task import Task

_MOST_PATCHED: Final = 0.05  # of the examples, past which all heads are fitted again
_RIVALS: Final = 3  # the likeliest labels of a taught text, whose examples it could disturb
_REHEARSED: Final = 120  # of those examples, and a third as many others


def teach(
    task: Task, examples: object, now: datetime | None, host: Host, *, progress: bool
) -> Task:
    check_now(now)
    old, now = task.learned, now or datetime.now()
    if task.lessons is None or (lexicon := old.lexicon) is None:
        raise TaskError(
            "the task no longer has its examples; to teach it after loading, save it with "
            "with_examples=True (--with-examples)"
        )
    if not generated_gaps(old.plan) and MODEL not in old.origins:
        host = Host(host.device)  # so that it will not need a model either
    elif not host.model:
        raise TaskError("this task needs a language model, so teach it with sdk.teach")
    Predictor(old, task.constraint, host).prepare()  # or an error, if the encoder is another
    lessons, given = Lessons.unpacked(task.lessons), dict(task.typed or task.constraint)
    if lessons.descriptions:
        given["choices"] = {each: lessons.descriptions.get(each) for each in given["choices"]}
    form, listed = form_of(given), pairs(examples)
    checked_samples(listed, form, lexicon, now)
    entries = as_lessons(listed, now)
    places = {_key(each): index for index, each in enumerate(entries)}
    lessons = _merged(lessons, [entries[index] for index in places.values()])

    def fitted(samples: list[Sample]) -> Task:
        return fit(given, form, samples, lexicon, lambda: opened, host, progress, lessons.taught)

    def missed_by(task: Task) -> dict[int, tuple[str, Any]]:
        predictor = Predictor(dataclasses.replace(task.learned, recalled={}), task.constraint, host)
        return _missed(predictor, lessons.examples[: lessons.taught])

    def samples_of(entries: Sequence[object]) -> list[Sample]:
        return checked_samples(pairs(entries), form, lexicon, now, lessons.taught)

    ((source, origin),) = old.origins.items()
    if weights := origin.weights:
        opened = Opened(source, weights.reader(origin.name, host.device), weights, origin.name)
    else:
        opened = open_reader(None if source == MODEL else origin.name, host)
    if labels := _labels_to_patch(old, form, lessons, len(places)):
        reading = Reading({source: opened.reader}, layers_read(old.layers, old.pooled))
        own = samples_of(lessons.examples[: lessons.taught])
        reading.read_all([each.text for each in own], host.device.threads)
        others = samples_of([*_rehearsed(old, labels, lessons, own)])
        reading.read_all([each.text for each in others], host.device.threads)
        samples = own + [each._replace(example=-1) for each in others]
        task = dataclasses.replace(
            task, learned=_patched(old, labels, samples, len(own)), problems=()
        )
    else:
        lessons = lessons._replace(patched=0)
        task = fitted(samples_of(lessons.examples))
    missed = missed_by(task)
    # One whose value is not in its text would teach that texts like it have none.
    if unfound := {at for at, fault in task.problems if at in missed and fault.startswith(UNFOUND)}:
        task = fitted(
            [each for each in samples_of(lessons.examples) if each.example not in unfound]
        )
        missed = missed_by(task)
    problems = [
        Problem(index, "the heads cannot learn it, so it is only remembered word for word")
        for at, index in enumerate(places.values())
        if at in missed and not generated_gaps(task.learned.plan)
    ]
    learned = dataclasses.replace(task.learned, recalled=dict(missed.values()))
    return dataclasses.replace(
        task, learned=learned, problems=tuple(problems), lessons=lessons.packed()
    )


def _missed(predictor: Predictor, taught: Sequence[object]) -> dict[int, tuple[str, Any]]:
    """By their places, the entries to recall for the taught examples that are still wrong."""
    examples, missed = pairs(taught), {}
    texts = [predictor.utterance(each.text, None, each.now) for each in examples]
    for at, prediction in enumerate(predictor.predict(texts, None)):
        value = predictor.form.for_text(prediction.text).draft(examples[at].expected)
        outcome, is_dated = prediction.decision.outcome, any(map(_is_dated, terms_of(value)))
        if isinstance(outcome, NoAnswerError) or not same(outcome.value, value):
            day = texts[at].now.date().isoformat() if is_dated else None
            missed[at] = digest(recent_turns(examples[at].text)), (value, day)
    return missed


def _is_dated(term: object) -> bool:
    return isinstance(term, str) and any("%d" in form for form in moment_forms(term))


def _key(example: dict[str, Any]) -> str:
    text = example["text"]
    said = text if isinstance(text, str) else json.dumps(text, ensure_ascii=False, sort_keys=True)
    return " ".join(said.casefold().split())


def _merged(lessons: Lessons, new: list[dict[str, Any]]) -> Lessons:
    """Puts the new examples first, and drops older ones that have the same texts."""
    keys, (examples, descriptions, taught, patched) = {*map(_key, new)}, lessons
    first, rest = (
        [each for each in part if _key(each) not in keys]
        for part in (examples[:taught], examples[taught:])
    )
    if len(examples := new + first + rest) > MAX_EXAMPLES:
        raise InputError(f"a task can have at most {MAX_EXAMPLES} examples")
    return Lessons(examples, descriptions, len(new) + len(first), patched + len(new))


def _labels_to_patch(learned: Learned, form: Form, lessons: Lessons, new: int) -> list[Any]:
    """The labels of the task's one classifier, if a few corrections to known labels are all."""
    plan, examples = learned.plan, lessons.examples
    if not (form.is_choice and isinstance(plan, Branch)):
        return []
    labels = [option.value for option in plan.options if isinstance(option, Fixed)]
    known = {each["expected"] for each in examples[lessons.patched :]} & {*labels}
    is_known = all(each["expected"] in known for each in examples[:new])
    return labels if is_known and lessons.patched <= _MOST_PATCHED * len(examples) else []


def _rehearsed(
    learned: Learned, labels: Sequence[Any], lessons: Lessons, taught: Sequence[Sample]
) -> list[dict[str, Any]]:
    """Older examples, to be read again so that their answers stay."""
    (head,), rivals = learned.heads, {each.value for each in taught}
    assert isinstance(head, Classifier)
    for each in taught:
        best = head.log_chances(each.text, each.words).argsort()[-_RIVALS:]
        rivals.update(labels[at] for at in best.tolist())
    older = lessons.examples[lessons.taught :]
    older = random.Random(TRAINING.seed).sample(older, len(older))
    near = [each for each in older if each["expected"] in rivals]
    far = [each for each in older if each["expected"] not in rivals]
    return near[:_REHEARSED] + far[: _REHEARSED // 3]


def _patched(
    learned: Learned, labels: Sequence[Any], samples: Sequence[Sample], taught: int
) -> Learned:
    """Corrects the classifier in place of refitting it. Its calibration still holds."""
    dataset = ClassifierData([s.of([labels.index(s.value)]) for s in samples], len(labels))
    return dataclasses.replace(
        learned,
        heads=[corrected(learned.heads[0], dataset, taught)],
        scope=admitting(learned.scope, samples[:taught], learned.pooled[-1]),
        longest=max(learned.longest, *(len(each.text.words) for each in samples)),
    )
