"""From examples to a task: check, plan, read, fit, cross-validate and calibrate."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from tokentrie.errors import ExampleError, InputError, NoAnswerError, Problem
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.pairs import Example, HeldOut, contradictions, same
from tokentrie.examples.validity import Gap, has_gaps
from tokentrie.interrupts import checkpoint
from tokentrie.progress import Progress
from tokentrie.tasks.acting.acts import ActDetector
from tokentrie.tasks.acting.counter_examples import ActLearner, Variant, tally, with_small_talk
from tokentrie.tasks.acting.prior import prior
from tokentrie.tasks.conversations.examples import unfold
from tokentrie.tasks.conversations.frames import frames
from tokentrie.tasks.conversations.history import Tracker
from tokentrie.tasks.conversations.texts import Latest
from tokentrie.tasks.conversations.vocabulary import learn_habits
from tokentrie.tasks.decisions import Decider, Decision
from tokentrie.tasks.documents.planning import DocumentPlanner, are_documents
from tokentrie.tasks.encoder.states import Reader, Reading
from tokentrie.tasks.encoder.utterance import MODEL, OUTPUT, Layer, Layers, Utterance
from tokentrie.tasks.heads import calibration, names, scope
from tokentrie.tasks.heads.calibration import PlattScaling
from tokentrie.tasks.heads.corrections import corrected
from tokentrie.tasks.heads.datasets import ClassifierData, Sample
from tokentrie.tasks.heads.fitting import NO_FOLD, TAUGHT
from tokentrie.tasks.host import Host
from tokentrie.tasks.learned import Learned, layers_read
from tokentrie.tasks.plans.drafts import Draft
from tokentrie.tasks.plans.filling import Filler
from tokentrie.tasks.plans.gaps import fault_of
from tokentrie.tasks.plans.plan import (
    Branch,
    Fixed,
    Items,
    expression_kinds,
    generated_gaps,
    top_fields,
)
from tokentrie.tasks.plans.sentences import SentencePlanner
from tokentrie.tasks.settings import TAGGER, TRAINING
from tokentrie.tasks.writing import Attempt, Author, fits, kind_of
from tokentrie.values.lexicon import Lexicon


def checked_samples(
    examples: Sequence[Example], form: Form, lexicon: Lexicon, now: datetime, taught: int = 0
) -> list[Sample]:
    """Each with its fold. Folds get alike shares of each kind of answer, and equal texts one.

    The first `taught` are in no fold while the others are enough, since corrections are the hard
    cases, and would make every answer seem less sure. Those derived from conversations have
    negative numbers.
    """
    texts, values, problems, derived = [], [], [], dict[str, tuple[Utterance, Any]]()
    for index, (text, expected, own) in enumerate(examples):
        checkpoint()
        try:
            unfolded = unfold(text, expected, form, lexicon, own or now)
        except InputError as error:
            problems.append(Problem(index, str(error)))
            continue
        texts.append(unfolded.text)
        values.append(unfolded.value)
        derived |= {text.string: (text, value) for text, value in unfolded.derived}
    if problems:
        raise ExampleError(problems)
    plain = {text.string for text in texts if not isinstance(text, Latest)}
    texts += [text for string, (text, _) in derived.items() if string not in plain]
    values += [value for string, (_, value) in derived.items() if string not in plain]
    apart = taught if len(texts) - taught >= max(taught, 2 * TRAINING.folds) else 0
    order = random.Random(TRAINING.seed).sample(range(apart, len(texts)), len(texts) - apart)
    folds = dict[str, int]()
    for index in sorted(order, key=lambda index: kind_of(values[index])):
        folds.setdefault(texts[index].string.strip().casefold(), len(folds) % TRAINING.folds)
    return [
        Sample(
            index if index < len(examples) else -index - 2, fold, text, text.whole, values[index]
        )
        for index in [*range(apart), *order]
        for text in [texts[index]]
        for fold in [TAUGHT if index < apart else folds[text.string.strip().casefold()]]
    ]


def choose_layers(
    source: str, reader: Reader, *, tags: bool, names: bool
) -> tuple[Layers, list[Layer]]:
    """Those that taggers see, and those that are pooled."""
    if source == MODEL:
        early = sorted({min(layer, reader.last_layer) for layer in (3, 7)})
        return {source: early}, [(source, layer) for layer in early]
    inner = sorted({reader.depth // 3, 2 * reader.depth // 3})
    # The last feed-forward is a ninth of the work, and tells heads nothing that they cannot learn.
    late = [reader.depth // 2, OUTPUT] if names else sorted({reader.depth // 2, reader.last_layer})
    return {source: inner * tags}, [(source, layer) for layer in late]


Drafts: TypeAlias = Sequence[tuple[Sample, Draft]]


class Trained(NamedTuple):
    learned: Learned
    held_out: list[HeldOut]
    counter_examples: dict[str, tuple[int, int]]
    """By kind, how many of those held out got no call, and how many there are."""


class _Trial(NamedTuple):
    """A sample, and what became of it."""

    sample: Sample
    decision: Decision

    @property
    def value(self) -> Any:
        """Without the calls that are withheld. A NoAnswerError if there is no answer."""
        outcome = self.decision.outcome
        return outcome if isinstance(outcome, NoAnswerError) else outcome.value


class Trainer:
    def __init__(
        self,
        given: Mapping[str, Any],
        form: Form,
        samples: list[Sample],
        host: Host,
        progress: Progress,
        taught: int,
    ) -> None:
        """The first `taught` examples must come out right."""
        self._follow_ups = [each for each in samples if isinstance(each.text, Latest)]
        samples = [each for each in samples if not isinstance(each.text, Latest)]
        folds = len({sample.fold for sample in samples} - {TAUGHT})
        if folds < 2 and not form.is_choice:
            raise InputError("learning takes at least two examples with different texts")
        self._given, self._form, self._samples, self._taught = given, form, samples, taught
        self._host, self._progress = host, progress
        reads_documents = are_documents(samples) and not form.makes_calls
        self._planner = (DocumentPlanner if reads_documents else SentencePlanner)(form, samples)
        self._plan = self._planner.plan()
        if not (samples or self._planner.names):
            raise InputError("there are too many choices to learn them without examples")
        if not host.model and (fields := dict.fromkeys(generated_gaps(self._plan).values())):
            raise InputError(
                f"{', '.join(fields) or 'the answer':.200} can be neither classified nor quoted: "
                "the values do not recur, and do not stand in their texts. Use sdk.learn, whose "
                "language model generates such fields"
            )
        kinds = expression_kinds(self._plan)
        for sample in samples:
            sample.text.kinds = kinds
        self._mistakes: list[Problem] = []
        needy = [dataset.texts for dataset in self._planner.datasets if dataset.needs_words]
        self._wordy = {
            text for texts in needy for text in texts[: TRAINING.folds]
        }  # however rare its case
        keeps_words = bool(needy) or form.makes_calls
        room = TRAINING.most_kept_words if keeps_words else -1
        for sample in samples:
            if (room := room - len(sample.text.words)) >= 0:
                self._wordy.add(sample.text)
        usable = [each for each in samples if each.text in self._wordy or not keeps_words]
        self._usable = usable
        enough = math.ceil(TRAINING.enough_held_out * TRAINING.folds / (len(usable) or 1))
        self._held = min(folds, enough) if folds > 1 else 0
        self._tested = [sample for sample in usable if sample.fold < self._held]
        self._outliers = scope.shuffled([*(s.text for s in samples), *self._planner.names.values()])

    @property
    def problems(self) -> list[Problem]:
        given = (each for each in (*self._samples, *self._follow_ups) if each.example >= 0)
        ordered = sorted(given, key=lambda sample: sample.example)
        texts = [
            (text.string.strip(), text.now, repr(getattr(text, "earlier", None)))
            for *_, text, _, _ in ordered
        ]
        known = {*contradictions(texts, [s.value for s in ordered]), *self._planner.problems}
        explained = {problem.index for problem in known}
        known |= {each for each in self._mistakes if each.index not in explained}
        return sorted(each for each in known if each.index >= 0)

    @functools.cached_property
    def _author(self) -> Author:
        model = self._host.model_for("a field is generated")
        return Author(
            form_of(self._given, model.compile), self._samples[: TRAINING.enough_held_out], model
        )

    @property
    def _choice(self) -> ClassifierData | None:
        """What its one head learns from, if the answer is a label."""
        data = self._planner.datasets[0] if isinstance(self._plan, Branch) else None
        return data if self._form.is_choice and isinstance(data, ClassifierData) else None

    def train(self, source: str, reader: Reader, language: str) -> Trained:
        kinds = set(map(type, self._planner.datasets))
        choice = self._choice if source != MODEL or not self._held else None
        framed = names.framed_names(choice, language) if choice else {}
        tags = bool(kinds - {ClassifierData})
        layers, pooled = choose_layers(source, reader, tags=tags, names=bool(framed))
        pooled = pooled if ClassifierData in kinds or self._form.makes_calls else pooled[-1:]
        reading = Reading({source: reader}, layers_read(layers, pooled))
        chatty = self._add_small_talk(language)
        self._read(reading, [*chatty, *(text for each in framed.values() for text in each)])
        heads = self._fit(layers, pooled)
        if choice and framed:
            heads = [[h] for h in names.with_names([h for (h,) in heads], choice, framed, pooled)]
        if isinstance(root := self._plan, Branch):
            for label, option in enumerate(root.options):
                if isinstance(option, Fixed) and option.value is None:
                    scope.discount_none([h[root.head] for h in heads], label, self._by_subject())
        heads[-1] = [
            corrected(head, data, self._taught) if isinstance(data, ClassifierData) else head
            for head, data in zip(heads[-1], self._planner.datasets, strict=True)
        ]
        drafts = self._drafts(self._tested, heads, layers)
        covered = names.covered(choice) if choice and framed else 1
        # A fold of so few examples takes too much from its heads to judge them by.
        is_judged = covered == 1 and len(drafts) > 3 * len(framed)
        if is_judged and self._hand_weak_fields_to_the_model(drafts):
            drafts = self._drafts(self._tested, heads, layers)
        familiarity, in_scope = scope.fit_scope_detector(
            self._by_subject(),
            self._outliers,
            pooled[-1],
            self._held,
            self._form.has_none,
            covered,
        )
        taught = [sample for sample in self._samples if sample.example < self._taught]
        familiarity = scope.admitting(familiarity, taught, pooled[-1])
        generated, correction = generated_gaps(self._plan), self._correction(drafts)
        finish = functools.partial(self._drafts, heads=[heads[-1]] * (TAUGHT + 1), layers=layers)
        finished = finish(self._usable)
        detectors, variants = self._acts(reading, pooled, language, finished, finish)
        deciders = [Decider(self._form, generated, familiarity, correction, d) for d in detectors]
        habits = learn_habits(self._usable, self._follow_ups, self._form)
        filler = Filler(self._plan, self._form, TAGGER.layout)
        known = frames(filler, habits.tools)

        def read(text: Utterance) -> float:
            reading.read([text], self._host.device.threads)
            return familiarity(scope.Topic.of(text, pooled[-1]))

        def followed(sample: Sample, fold: int) -> _Trial:
            tracker = Tracker(filler, known, deciders[fold], heads[fold], layers, habits, read)
            return _Trial(sample, tracker.decide(sample.text, read(sample.text)))

        last = [_Trial(s, deciders[-1].decide(s.text, draft, 1)) for s, draft in finished]
        self._mistakes = [*self._still_wrong([*last, *(followed(s, -1) for s in self._follow_ups)])]

        def trials(drafts: Drafts) -> list[_Trial]:
            return [
                _Trial(s, deciders[s.fold].decide(s.text, draft, in_scope[s.example]))
                for s, draft in drafts
            ]

        writing, held_out = self._held_out(
            [each for each in trials(drafts) if each.sample.example >= 0]
            + [followed(each, each.fold) for each in self._follow_ups if each.fold < self._held]
        )
        tested = [each for each in variants if each.is_counter and each.sample.fold < self._held]
        tried = trials(self._drafts([each.sample for each in tested], heads, layers))
        learned = Learned(
            plan=self._plan,
            heads=list(heads[-1]),
            layers=layers,
            pooled=pooled,
            scope=familiarity,
            correction=correction,
            writing=writing,
            longest=max((len(sample.text.words) for sample in self._samples), default=0),
            shown=self._author.shown() if generated_gaps(self._plan) else [],
            origins={},
            lexicon=None,
            tagger_layout=TAGGER.layout,
            acts=detectors[-1],
            habits=habits,
        )
        return Trained(learned, held_out, tally(tested, [trial.value == [] for trial in tried]))

    def _hand_weak_fields_to_the_model(self, drafts: Drafts) -> bool:
        """Returns whether it does better on any."""
        if not (self._host.model and self._host.model.is_loaded):
            return False
        drafted = [(sample, draft.value) for sample, draft in drafts]
        better = self._author.better_fields(self._plan, drafted, self._progress)
        if None in better:
            self._plan = Gap()
        top_fields(self._plan).update({key: Gap() for key in better if key is not None})
        return bool(better)

    def _acts(
        self,
        reading: Reading,
        pooled: list[Layer],
        language: str,
        finished: Drafts,
        finish: Callable[[Sequence[Sample]], Drafts],
    ) -> tuple[Sequence[ActDetector | None], list[Variant]]:
        """A detector for each fold and one for new texts, and the texts that were made for them."""
        none = [None] * (self._held + 1)
        if not (self._form.makes_calls and isinstance(self._plan, Items)):
            return none, []
        known = prior(reading, pooled[0], language, self._host.device, self._progress)
        learner = ActLearner(known, pooled, finished)
        variants = learner.variants(language)
        samples = [each.sample for each in variants]
        reading.read_all([sample.text for sample in samples], self._host.device.threads)
        drafts = [draft for _, draft in finish(samples)]
        return learner.fit(variants, drafts, self._held) or none, variants

    def _correction(self, drafts: Drafts) -> PlattScaling:
        generated = generated_gaps(self._plan)
        slope, offset = calibration.fit_platt_scaling(
            [
                (draft.chance, fits(draft.value, sample.value, gaps_fit=True))
                for sample, draft in drafts
                if not fault_of(draft.value, generated)
            ]
        )
        return PlattScaling(slope, offset + TRAINING.all_folds_bonus)

    def _held_out(self, trials: Sequence[_Trial]) -> tuple[PlattScaling, list[HeldOut]]:
        """The scaling for what a model writes, and the answers."""
        answers, held_out = self._answers(trials), []
        writing = calibration.fit_platt_scaling(
            [
                (written.chance, same(written.value, self._plain(trial.sample)))
                for trial, written in answers
                if has_gaps(trial.value) and fits(trial.value, trial.sample.value, gaps_fit=True)
            ]
        )
        for trial, (answer, chance) in answers:
            sample, (draft, _, probability, in_scope, _) = trial
            probability *= writing(chance) if has_gaps(trial.value) else chance
            confidence = {name: in_scope * each for name, each in draft.confidence.items()}
            text, expected = sample.text.string, self._plain(sample)
            held_out.append(
                HeldOut(sample.example, text, expected, answer, probability, confidence)
            )
        return writing, sorted(held_out, key=lambda each: each.index)

    def _by_subject(self) -> list[Sample]:
        """As the scope detector takes them. Labels come with their names."""
        labelled = [sample.of([0]) for sample in self._samples]
        if isinstance(self._plan, Branch):
            dataset = self._planner.datasets[self._plan.head]
            assert isinstance(dataset, ClassifierData)
            labelled = dataset.samples
        labels = {sample.example: sample.value[0] for sample in labelled}
        own = [s.of(None if s.value is None else labels.get(s.example)) for s in self._samples]
        return own + [name.of(name.value[0]) for name in labelled if name.fold == NO_FOLD]

    def _plain(self, sample: Sample) -> Any:
        return self._form.plain(self._form.text(sample.value))

    def _add_small_talk(self, language: str) -> list[Utterance]:
        """To what the classifier of tools learns from. Returns the new texts."""
        plan = self._plan
        if not (
            self._form.makes_calls and isinstance(plan, Items) and isinstance(plan.body, Branch)
        ):
            return []
        dataset = self._planner.datasets[plan.body.head]
        assert isinstance(dataset, ClassifierData)
        labels = {sample.example: sample.value for sample in dataset.samples}
        chatty = with_small_talk(self._samples, language)
        dataset.samples += [sample.of(labels[sample.example]) for sample in chatty]
        return [sample.text for sample in chatty]

    def _read(self, reading: Reading, others: Sequence[Utterance]) -> None:
        def read(group: list[Utterance], threads: int) -> int:
            reading.read(group, threads)
            for text in group:
                text.shrink(keeps_words=text in self._wordy)
            return len(group)

        texts = [*(s.text for s in self._samples), *self._planner.names.values(), *self._outliers]
        texts += others
        with self._progress(len(texts), "reading") as tick:
            for count in reading.in_groups(texts, self._host.device.threads, read):
                tick(count)

    def _fit(self, layers: Layers, pooled: list[Layer]) -> list[Sequence[Any]]:
        """The heads for each fold, and then those for new texts."""
        fitted = []
        with self._progress(len(self._planner.datasets), "fitting") as tick:
            for dataset in self._planner.datasets:
                held = self._held
                fitted.append(
                    dataset.fit(pooled, held)
                    if isinstance(dataset, ClassifierData)
                    else dataset.fit(layers, held)
                )
                tick()
        return [[each[fold] for each in fitted] for fold in range(self._held + 1)]

    def _drafts(
        self, samples: Sequence[Sample], heads: Sequence[Sequence[Any]], layers: Layers
    ) -> Drafts:
        """Each by the heads of its fold."""
        filler, drafts = Filler(self._plan, self._form, TAGGER.layout), []
        for sample in samples:
            checkpoint()
            drafts.append((sample, filler.fill(sample.text, heads[sample.fold], layers)))
        return drafts

    def _still_wrong(self, trials: Sequence[_Trial]) -> Iterator[Problem]:
        for trial in trials:
            sample, value = trial.sample, trial.value
            if isinstance(value, NoAnswerError):
                yield Problem(sample.example, f"the finished task has no answer for it: {value}")
            elif not fits(value, sample.value, gaps_fit=True):
                answer = "something else" if has_gaps(value) else self._form.text(value)
                yield Problem(sample.example, f"the finished task still answers {answer:.200}")

    def _answers(self, trials: Sequence[_Trial]) -> list[tuple[_Trial, Attempt]]:
        """The held-out answers. Samples are in random order, so stopping early favours none."""
        answers, left = [], TRAINING.most_written
        gaps = sum(has_gaps(trial.value) for trial in trials)
        with self._progress(min(gaps, left), "generating") as tick:
            for trial in trials:
                sample, value = trial.sample, trial.value
                if isinstance(value, NoAnswerError):
                    answer = Attempt(None, 0)
                elif not has_gaps(value):
                    answer = Attempt(self._form.plain(self._form.text(value)), 1)
                elif (left := left - 1) >= 0:
                    answer = self._author.attempt(sample, value, self._author.shown(sample))
                    tick()
                else:
                    break
                answers.append((trial, answer))
        return answers
