"""From examples to a task: plan, read, fit, cross-validate and calibrate."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tokentrie.errors import InputError, Problem
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.pairs import HeldOut, contradictions
from tokentrie.examples.validity import Gap
from tokentrie.interrupts import checkpoint
from tokentrie.progress import Progress
from tokentrie.tasks.acting.acts import ActDetector
from tokentrie.tasks.acting.counter_examples import ActLearner, Variant, tally, with_small_talk
from tokentrie.tasks.acting.prior import prior
from tokentrie.tasks.conversations.frames import frames
from tokentrie.tasks.conversations.habits import Habits
from tokentrie.tasks.conversations.history import Tracker
from tokentrie.tasks.conversations.texts import Latest
from tokentrie.tasks.conversations.vocabulary import learn_habits
from tokentrie.tasks.decisions import Decider
from tokentrie.tasks.documents.planning import DocumentPlanner, are_documents
from tokentrie.tasks.encoder.states import Reader, Reading
from tokentrie.tasks.encoder.utterance import MODEL, OUTPUT, Layer, Layers, Utterance
from tokentrie.tasks.heads import calibration, names, scope
from tokentrie.tasks.heads.calibration import PlattScaling
from tokentrie.tasks.heads.corrections import corrected
from tokentrie.tasks.heads.datasets import ClassifierData, Sample
from tokentrie.tasks.heads.fitting import NO_FOLD, TAUGHT, Linear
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
from tokentrie.tasks.trials import Trial, held_out_answers, mistakes
from tokentrie.tasks.writing import Attempt, FieldWriter, fits


def _choose_layers(
    source: str, reader: Reader, *, tags: bool, names: bool
) -> tuple[Layers, list[Layer]]:
    """The layers that taggers see, and those that are pooled for classifiers."""
    if source == MODEL:
        early = sorted({min(layer, reader.last_layer) for layer in (3, 7)})
        return {source: early}, [(source, layer) for layer in early]
    inner = sorted({reader.depth // 3, 2 * reader.depth // 3})
    # The last feed-forward is a ninth of the work, and tells heads nothing that they cannot learn.
    late = [reader.depth // 2, OUTPUT] if names else sorted({reader.depth // 2, reader.last_layer})
    return {source: inner * tags}, [(source, layer) for layer in late]


Drafts: TypeAlias = Sequence[tuple[Sample, Draft]]

Heads: TypeAlias = list[Sequence[Linear]]
"""Those of each held-out fold, and last those for new texts."""


class Trained(NamedTuple):
    learned: Learned
    held_out: list[HeldOut]
    counter_examples: dict[str, tuple[int, int]]
    """By kind, how many of those held out got no call, and how many there are."""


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
        self._with_words = self._texts_with_words()
        usable = [s for s in samples if not self._with_words or s.text in self._with_words]
        self._usable = usable
        enough = math.ceil(TRAINING.enough_held_out * TRAINING.folds / (len(usable) or 1))
        self._held = min(folds, enough) if folds > 1 else 0
        self._tested = [sample for sample in usable if sample.fold < self._held]
        self._outliers = scope.shuffled([*(s.text for s in samples), *self._planner.names.values()])

    def _texts_with_words(self) -> set[Utterance]:
        """Those that keep each word's states, as far as memory allows and a head needs them."""
        needy = [dataset.texts for dataset in self._planner.datasets if dataset.needs_words]
        if not (needy or self._form.makes_calls):
            return set()
        texts = [sample.text for sample in self._samples]
        totals = itertools.accumulate(len(text.words) for text in texts)
        kept = texts[: sum(total <= TRAINING.most_kept_words for total in totals)]
        # Each head gets a few, however rare its case.
        return {*kept, *(text for own in needy for text in own[: TRAINING.folds])}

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
    def _writer(self) -> FieldWriter:
        model = self._host.model_for("a field is generated")
        return FieldWriter(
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
        layers, pooled = _choose_layers(source, reader, tags=tags, names=bool(framed))
        pooled = pooled if ClassifierData in kinds or self._form.makes_calls else pooled[-1:]
        reading = Reading({source: reader}, layers_read(layers, pooled))
        chatty = self._add_small_talk(language)
        self._read(reading, [*chatty, *(text for each in framed.values() for text in each)])
        heads = self._fit(layers, pooled, framed)
        drafts = self._drafts(self._tested, heads, layers)
        covered = names.covered(choice) if choice and framed else 1
        # A fold of so few examples takes too much from its heads to judge them by.
        is_judged = covered == 1 and len(drafts) > 3 * len(framed)
        if is_judged and self._hand_weak_fields_to_the_model(drafts):
            drafts = self._drafts(self._tested, heads, layers)
        detector, in_scope = self._scope_detector(pooled[-1], covered)
        generated, correction = generated_gaps(self._plan), self._correction(drafts)
        finish = functools.partial(self._drafts, heads=[heads[-1]] * (TAUGHT + 1), layers=layers)
        finished = finish(self._usable)
        acts, variants = self._acts(reading, pooled, language, finished, finish)
        deciders = [Decider(self._form, generated, detector, correction, each) for each in acts]
        habits = learn_habits(self._usable, self._follow_ups, self._form)
        final_follow_ups, held_follow_ups = self._try_follow_ups(
            heads, deciders, reading, layers, pooled[-1], habits
        )

        def trials(drafts: Drafts) -> list[Trial]:
            return [
                Trial(s, deciders[s.fold].decide(s.text, draft, in_scope[s.example]))
                for s, draft in drafts
            ]

        final = [Trial(s, deciders[-1].decide(s.text, draft, 1)) for s, draft in finished]
        self._mistakes = [*mistakes(final + final_follow_ups, self._form)]
        held = [each for each in trials(drafts) if each.sample.example >= 0] + held_follow_ups
        held_out, writing = held_out_answers(held, self._form, self._write, self._progress)
        tested = [each for each in variants if each.is_counter and each.sample.fold < self._held]
        tried = trials(self._drafts([each.sample for each in tested], heads, layers))
        learned = Learned(
            plan=self._plan,
            heads=list(heads[-1]),
            layers=layers,
            pooled=pooled,
            scope=detector,
            correction=correction,
            writing=writing,
            longest=max((len(sample.text.words) for sample in self._samples), default=0),
            shown=self._writer.shown() if generated else [],
            origins={},
            lexicon=None,
            tagger_layout=TAGGER.layout,
            acts=acts[-1],
            habits=habits,
        )
        return Trained(learned, held_out, tally(tested, [trial.value == [] for trial in tried]))

    def _scope_detector(
        self, layer: Layer, covered: float
    ) -> tuple[scope.ScopeDetector, dict[int, float]]:
        """Also gives each held-out example's chance of being in scope."""
        detector, in_scope = scope.fit_scope_detector(
            self._by_subject(), self._outliers, layer, self._held, self._form.has_none, covered
        )
        taught = [sample for sample in self._samples if sample.example < self._taught]
        return scope.admitting(detector, taught, layer), in_scope

    def _try_follow_ups(
        self,
        heads: Heads,
        deciders: Sequence[Decider],
        reading: Reading,
        layers: Layers,
        layer: Layer,
        habits: Habits,
    ) -> tuple[list[Trial], list[Trial]]:
        """The examples that are conversations: by the finished task, and held out."""
        if not self._follow_ups:
            return [], []
        filler = Filler(self._plan, self._form, TAGGER.layout)
        known = frames(filler, habits.tools)

        def read(text: Utterance) -> float:
            reading.read([text], self._host.device.threads)
            return deciders[-1].scope(scope.Topic.of(text, layer))

        def trial(sample: Sample, fold: int) -> Trial:
            tracker = Tracker(filler, known, deciders[fold], heads[fold], layers, habits, read)
            return Trial(sample, tracker.decide(sample.text, read(sample.text)))

        final = [trial(each, -1) for each in self._follow_ups]
        return final, [
            trial(each, each.fold) for each in self._follow_ups if each.fold < self._held
        ]

    def _write(self, sample: Sample, draft: Any) -> Attempt:
        return self._writer.attempt(sample, draft, self._writer.shown(sample))

    def _hand_weak_fields_to_the_model(self, drafts: Drafts) -> bool:
        """Returns whether the model does better than the heads on any field."""
        if not (self._host.model and self._host.model.is_loaded):
            return False
        drafted = [(sample, draft.value) for sample, draft in drafts]
        better = self._writer.better_fields(self._plan, drafted, self._progress)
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
        """Calibrates the heads' chances on the held-out drafts that lack no value."""
        generated = generated_gaps(self._plan)
        slope, offset = calibration.fit_platt_scaling(
            [
                (draft.chance, fits(draft.value, sample.value, gaps_fit=True))
                for sample, draft in drafts
                if not fault_of(draft.value, generated)
            ]
        )
        return PlattScaling(slope, offset + TRAINING.all_folds_bonus)

    def _by_subject(self) -> list[Sample]:
        """The samples for the scope detector, each with its label, and the labels' names."""
        labelled = [sample.of([0]) for sample in self._samples]
        if isinstance(self._plan, Branch):
            dataset = self._planner.datasets[self._plan.head]
            assert isinstance(dataset, ClassifierData)
            labelled = dataset.samples
        labels = {sample.example: sample.value[0] for sample in labelled}
        own = [s.of(None if s.value is None else labels.get(s.example)) for s in self._samples]
        return own + [name.of(name.value[0]) for name in labelled if name.fold == NO_FOLD]

    def _add_small_talk(self, language: str) -> list[Utterance]:
        """Adds examples with small talk to the classifier of tools. Returns their texts."""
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
                text.shrink(keeps_words=text in self._with_words)
            return len(group)

        texts = [*(s.text for s in self._samples), *self._planner.names.values(), *self._outliers]
        texts += others
        with self._progress(len(texts), "reading") as tick:
            for count in reading.in_groups(texts, self._host.device.threads, read):
                tick(count)

    def _fit(
        self, layers: Layers, pooled: list[Layer], framed: Mapping[int, Sequence[Utterance]]
    ) -> Heads:
        """`framed` has the wordings of labels' names, if the examples are too few without them."""
        datasets, fitted = self._planner.datasets, []
        with self._progress(len(datasets), "fitting") as tick:
            for dataset in datasets:
                if isinstance(dataset, ClassifierData):
                    fitted.append(dataset.fit(pooled, self._held))
                else:
                    fitted.append(dataset.fit(layers, self._held))
                tick()
        if framed and (choice := self._choice):
            fitted[0] = names.with_names(fitted[0], choice, framed, pooled)
        if isinstance(root := self._plan, Branch):
            for label, option in enumerate(root.options):
                if isinstance(option, Fixed) and option.value is None:
                    scope.discount_none(fitted[root.head], label, self._by_subject())
        for own, dataset in zip(fitted, datasets, strict=True):
            if isinstance(dataset, ClassifierData):
                own[-1] = corrected(own[-1], dataset, self._taught)
        return [[own[fold] for own in fitted] for fold in range(self._held + 1)]

    def _drafts(self, samples: Sequence[Sample], heads: Heads, layers: Layers) -> Drafts:
        """Each by the heads of its fold."""
        filler, drafts = Filler(self._plan, self._form, TAGGER.layout), []
        for sample in samples:
            checkpoint()
            drafts.append((sample, filler.fill(sample.text, heads[sample.fold], layers)))
        return drafts
