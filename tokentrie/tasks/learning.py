"""Checks what `learn` is given, opens what reads the texts, and has the task trained."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tokentrie.cache import DiskCache
from tokentrie.checks import check_now
from tokentrie.errors import InputError, ModelError
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.pairs import MAX_EXAMPLES, Example, pairs
from tokentrie.examples.validity import constants_of
from tokentrie.messages import last_said
from tokentrie.models.sources import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from tokentrie.progress import progress_bar
from tokentrie.reports.scoring import cross_validated
from tokentrie.tasks.encoder.origins import Origin, Weights, find_encoder, public_name, trace
from tokentrie.tasks.encoder.states import Reader, Reading
from tokentrie.tasks.encoder.utterance import ENCODER, MODEL
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.host import AUTO, Host, Learning
from tokentrie.tasks.learned import layers_read
from tokentrie.tasks.lessons import Lessons, as_lessons
from tokentrie.tasks.plans.plan import learned_values
from tokentrie.tasks.samples import checked_samples
from tokentrie.tasks.task import Task
from tokentrie.tasks.training import Trainer
from tokentrie.values import Lexicon, guess_language
from tokentrie.values.lexicon import UNKNOWN


class Opened(NamedTuple):
    """What reads the texts."""

    source: str
    reader: Reader
    weights: Weights | None
    name: str


def learn(examples: object, given: Mapping[str, Any], host: Host, options: Learning) -> Task:
    encoder, language, now, progress = options
    check_now(now)
    if not isinstance(encoder, str | os.PathLike | None):
        raise InputError(f"encoder must be a name, a path or None, not {type(encoder).__name__}")
    form, now = form_of(given), now or datetime.datetime.now()
    if isinstance(examples, Iterator):
        examples = [*itertools.islice(examples, MAX_EXAMPLES + 1)]
    is_empty = isinstance(examples, list | tuple) and not examples
    listed = [] if is_empty and form.is_choice else pairs(examples)
    language = _language(listed, form) if language is None else language
    lexicon = Lexicon.of(language, DiskCache(host.device.cache_dir))
    samples = checked_samples(listed, form, lexicon, now)
    if encoder == AUTO:
        encoder = DEFAULT_ENCODER if _primary(lexicon) == "en" else MULTILINGUAL_ENCODER
    task = fit(given, form, samples, lexicon, lambda: open_reader(encoder, host), host, progress)
    descriptions = form.glosses if form.choices else {}
    return dataclasses.replace(
        task, lessons=Lessons(as_lessons(listed, now), descriptions).packed()
    )


def fit(
    given: Mapping[str, Any],
    form: Form,
    samples: list[Sample],
    lexicon: Lexicon,
    opening: Callable[[], Opened],
    host: Host,
    progress: bool,
    taught: int = 0,
) -> Task:
    """`opening` may download, so it waits until the examples have a plan."""
    bars = functools.partial(progress_bar, shown=progress)
    trainer = Trainer(given, form, samples, host, bars, taught)
    source, reader, weights, name = opening()
    learned, held_out, counter_examples = trainer.train(source, reader, _primary(lexicon))
    reading = Reading({source: reader}, layers_read(learned.layers, learned.pooled))
    origins = {source: Origin(name, trace(source, reading), weights)}
    ((keyword, original),) = given.items()
    constraint = {keyword: form.saved}
    is_typed = keyword == "tools" or (keyword == "schema" and not isinstance(original, dict))
    report = cross_validated(held_out, constraint, learned_values(learned.plan))
    return Task(
        constraint,
        dataclasses.replace(learned, origins=origins, lexicon=lexicon),
        dataclasses.replace(report, counter_examples=counter_examples),
        tuple(held_out),
        tuple(trainer.problems),
        dict(given) if is_typed else None,
    )


def _primary(lexicon: Lexicon) -> str:
    return lexicon.language.split("-")[0].lower()


def _language(examples: Sequence[Example], form: Form) -> str:
    if examples:
        return guess_language(last_said(each.text) for each in examples)
    names = [form.meaning(name) for name in constants_of(form.shapes) if name]
    guess = guess_language(names)
    return "en" if guess == UNKNOWN and all(map(str.isascii, names)) else guess


def open_reader(encoder: str | os.PathLike[str] | None, host: Host) -> Opened:
    if encoder is not None:
        weights = find_encoder(encoder, host.device.cache_dir, may_pack=True)
        name = public_name(encoder)
        return Opened(ENCODER, weights.reader(name, host.device), weights, name)
    if not host.model:
        raise InputError("encoder=None reads texts with a language model, so use sdk.learn")
    if (reader := host.model.reader()).last_layer < 0:
        raise ModelError(f"{reader.name} has too few layers to learn from")
    return Opened(MODEL, reader, None, reader.name)
