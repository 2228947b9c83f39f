"""Answers with a task: reads texts, drafts their answers, and makes results of the drafts."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import time
from collections.abc import Generator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from tokentrie import values
from tokentrie.cache import DiskCache
from tokentrie.errors import NoAnswerError
from tokentrie.evidence.reasons import MinProbability, thresholds
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.validity import has_gaps
from tokentrie.result import Result, Stats
from tokentrie.tasks import on_demand
from tokentrie.tasks.conversations.texts import Latest, recent_turns
from tokentrie.tasks.decisions import Decider, Decision
from tokentrie.tasks.encoder.origins import check, find_encoder
from tokentrie.tasks.encoder.states import Reader, Reading
from tokentrie.tasks.encoder.utterance import ENCODER, MODEL, Utterance
from tokentrie.tasks.excerpts import TextScope
from tokentrie.tasks.heads.classifier import Classifier
from tokentrie.tasks.heads.scope import Ranking, ranked
from tokentrie.tasks.host import Host
from tokentrie.tasks.learned import Learned, layers_read
from tokentrie.tasks.plans.filling import Filler
from tokentrie.tasks.plans.gaps import Settled
from tokentrie.tasks.plans.plan import Branch, Fixed, generated_gaps, reads_documents
from tokentrie.tasks.recall import recall

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint
    from tokentrie.tasks.beside import Variants
    from tokentrie.tasks.conversations.frames import Frame
    from tokentrie.tasks.plans.renaming import Changes


class Prediction(NamedTuple):
    text: str
    decision: Decision
    stats: Stats

    @property
    def needs_model(self) -> bool:
        draft, outcome, *_ = self.decision
        return draft.text is None and isinstance(outcome, Settled) and has_gaps(outcome.value)


class Predictor:
    """A task on one host. Any number of threads may share it."""

    def __init__(self, learned: Learned, given: Mapping[str, Any], host: Host) -> None:
        self.learned, self._host = learned, host
        self._cache_dir, self._threads, _ = host.device
        self._languages: dict[str | None, values.Language] = {}
        self._generated = generated_gaps(learned.plan)
        self._bind(given, form_of(given), None)
        for name in self._generated.values():
            host.model_for(f"{name or 'the answer'} is generated")
        readers = {source: self._reader(source) for source in learned.layers}
        layers = layers_read(learned.layers, learned.pooled)
        self._reading = Reading(readers, layers, learned.word_by_word)
        for source, origin in learned.origins.items():
            if not origin.weights:
                check(origin, source, self._reading)
        scope = on_demand.DocumentScope if reads_documents(learned.plan) else TextScope
        self._texts = scope(learned, self._reading)

    def _bind(self, given: Mapping[str, Any], form: Form, changes: Changes | None) -> None:
        learned, self._given, self.form = self.learned, given, form
        self._filler = Filler(learned.plan, form, learned.tagger_layout, changes)
        self._stand_ins = changes and changes.stand_ins(self._filler.readers.values())
        self._scope = learned.scope
        if not form.has_none:
            self._scope = self._scope._replace(answers_none=False)
        self._decider = Decider(
            form, self._generated, self._scope, learned.correction, learned.acts
        )
        self._frames: dict[str, Frame] | None = None
        self._model_form: Form | None = None

    def beside(self, given: Mapping[str, Any]) -> Predictor:
        """The predictor for today's constraint and aliases, which are compiled only once."""
        return (given and self._variants.get(given, self._changed)) or self

    @functools.cached_property
    def _variants(self) -> Variants[Predictor]:
        (keyword,) = self._given
        return on_demand.Variants(keyword, self.form)

    def _changed(self, form: Form, changes: Changes) -> Predictor:
        other = copy.copy(self)
        other._bind(dict.fromkeys(self._given, form.saved), form, changes)
        return other

    def _reader(self, source: str) -> Reader:
        if source == MODEL:
            return self._host.model_for("the model's own states are read").reader()
        origin, device = self.learned.origins[ENCODER], self._host.device
        weights = origin.weights or find_encoder(
            origin.name, device.cache_dir, may_pack=not self.learned.word_by_word
        )
        return weights.reader(origin.name, device)

    def utterance(self, prompt: object, language: str | None, now: datetime | None) -> Utterance:
        return Latest(recent_turns(prompt), self._lexicons(language), now)

    def _lexicons(self, language: str | None) -> values.Language:
        if not language and self.learned.lexicon:
            return self.learned.lexicon
        if language not in self._languages:
            tags = [language] if language else values.MAIN_LANGUAGES
            disk = DiskCache(self._cache_dir)
            self._languages[language] = [values.Lexicon.of(tag, disk) for tag in tags]
        return self._languages[language]

    def predict(self, texts: Sequence[Utterance], threads: int | None) -> Generator[Prediction]:
        for group in self._reading.in_groups(texts, threads or self._threads, self._predict):
            yield from group

    def predict_one(self, text: Utterance, threads: int | None) -> Prediction:
        return self._predict([text], threads or self._threads)[0]

    def _predict(self, texts: list[Utterance], threads: int) -> list[Prediction]:
        learned, predictions = self.learned, []
        for text, in_scope, stats in self._read(texts, threads):
            started = time.perf_counter()
            if isinstance(text, Latest) and not text.is_alone:
                decision = self._in_conversation(text, in_scope, threads)
            else:
                draft = self._filler.fill(text, learned.heads, learned.layers)
                decision = self._decider.decide(text, draft, in_scope)
            decision = recall(learned.recalled, text, decision, self._decider)
            text.forget_states()  # many requests may wait for their turn, or for their caller
            stats.first_token_seconds = stats.model_seconds + time.perf_counter() - started
            predictions.append(Prediction(text.string, decision, stats))
        return predictions

    def _in_conversation(self, text: Latest, in_scope: float, threads: int) -> Decision:
        def read(earlier: Utterance) -> float:
            self._give_states([earlier], threads)
            return self._texts.chance(earlier)

        learned = self.learned
        if self._frames is None:
            self._frames = on_demand.frames(self._filler, learned.habits.tools)
        heads = learned.heads, learned.layers, learned.habits
        tracker = on_demand.Tracker(self._filler, self._frames, self._decider, *heads, read)
        return tracker.decide(text, in_scope)

    def _give_states(self, texts: list[Utterance], threads: int) -> int:
        """Runs the encoder on the texts, and returns the number of passes."""
        read = functools.partial(self._reading.read, threads=threads)
        return self._stand_ins.read(texts, read) if self._stand_ins else read(texts)

    def thresholds(self, min_probability: MinProbability) -> dict[str, float] | None:
        """Each tool's least probability, or None for the defaults."""
        return (
            None if min_probability is None else thresholds(min_probability, self.form.tool_names)
        )

    def held_to(self, prediction: Prediction, own: Mapping[str, float] | None) -> Prediction:
        if own is None:
            return prediction
        return prediction._replace(decision=self._decider.held_to(prediction.decision, own))

    def _read(self, texts: list[Utterance], threads: int) -> list[tuple[Utterance, float, Stats]]:
        """What was read of each text, and its chance of being in scope."""
        started, reading = time.perf_counter(), self._reading
        parts = [self._texts.excerpt(text, threads) for text in texts]
        texts = [part.text if part else text for text, part in zip(texts, parts, strict=True)]
        passes, found = self._give_states(texts, threads), []
        seconds = (time.perf_counter() - started) / len(texts)
        kernels = tuple({name: 1 for each in reading.readers.values() for name in each.kernels})
        for text, part in zip(texts, parts, strict=True):
            in_scope = self._texts.chance(text)
            stats = Stats(text.tokens.item(-1), model_seconds=seconds, kernels=kernels)
            stats.passes, stats.threads = passes if len(texts) == 1 else 1, threads
            if part:  # among many sentences, one may look familiar by chance
                in_scope, stats.passes = (in_scope + part.in_scope) / 2, stats.passes + part.passes
            found.append((text, in_scope, stats))
        return found

    def prepare(self) -> None:
        """Loads all that a request may need."""
        if self._generated and not self._model_form:
            model = self._host.model_for("a field is generated")
            self._model_form = form_of(self._given, model.compile)

    def around(self, prediction: Prediction) -> Constraint:
        """For the model: the answers that fill the prediction's gaps."""
        outcome = prediction.decision.outcome
        self.prepare()
        assert isinstance(outcome, Settled)
        assert self._model_form
        around = self._model_form.for_text(prediction.text).around(outcome.value)
        return dataclasses.replace(around, load=self.form.load)

    def result(
        self, prediction: Prediction, started: float, written: Result | None = None
    ) -> Result:
        """Raises NoAnswerError if there is none. `written` is the model's answer to `around`."""
        _, (draft, settled, chance, in_scope, _), stats = prediction
        if isinstance(settled, NoAnswerError):
            raise settled
        confidence = {name: in_scope * each for name, each in draft.confidence.items()}
        sources = settled.renumbered(draft.sources)
        if written:
            chance *= self.learned.writing(written.probability or 0)
            value, whole, sources = written.value, written.text, written.sources | sources
            written.stats.passes += stats.passes
            written.stats.model_seconds += stats.model_seconds
            stats = written.stats
        else:
            whole = (settled.kept is None and draft.text) or self.form.text(settled.value)
            value = self.form.load(whole)
        stats.total_seconds = time.perf_counter() - started
        result = Result(
            value,
            whole,
            "stop",
            stats,
            settled.renumbered(confidence),
            probability=chance,
            sources=sources,
            withheld_calls=settled.withheld,
        )
        return self.form.finish(result)

    def rank(self, text: Utterance, threads: int | None) -> Ranking | None:
        """All choices with their probabilities. None if a model picks among them."""
        learned, plan = self.learned, self.learned.plan
        if self._generated:
            return None
        ((text, in_scope, _),) = self._read([text], threads or self._threads)
        options, logs = [plan], [0.0]
        if isinstance(plan, Branch):
            head = learned.heads[plan.head]
            assert isinstance(head, Classifier)
            options, logs = plan.options, head.log_chances(text, text.whole).tolist()
        labels = [option.value for option in options if isinstance(option, Fixed)]
        chances = dict(zip(labels, map(math.exp, logs), strict=True))
        chances = {each: chances.get(each, 0) for each in self.form.choices}
        return self._scope.ranking(in_scope, chances, learned.correction, self.form.choices)

    def rank_around(self, best: Result, scored: Sequence[tuple[str, float]]) -> Ranking:
        """For choices that a model picks among. The others share what the answer leaves."""
        own, rest = best.probability or 0, sum(each for text, each in scored if text != best.text)
        shares = {self.form.load(text): (1 - own) * each / (rest or 1) for text, each in scored}
        return ranked(best.value, own, shares)
