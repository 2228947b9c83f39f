"""Fits a task's act detector, to its own requests and to counter-examples made from them."""

from __future__ import annotations

import collections
import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from tokentrie.evidence.cues import switches_in
from tokentrie.evidence.names import Names
from tokentrie.tasks.acting.acts import (
    ACTS,
    REQUEST,
    ActDetector,
    act_views,
    opposites,
    says_to_stop,
)
from tokentrie.tasks.acting.corpus import framed, frames, small_talk
from tokentrie.tasks.acting.prior import Prior
from tokentrie.tasks.acting.things import fit_thing_detector
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads.classifier import matrices_of, standardize
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.heads.fitting import NO_FOLD, Linear, log_chances, minimize, row_basis
from tokentrie.tasks.plans.conversions import moment_forms
from tokentrie.tasks.plans.drafts import Command, Draft
from tokentrie.tasks.settings import CALLS, TRAINING

CUT_SHORT: Final = "cut short"

_CLEAR: Final = 0.7  # the prior's probability from which an example counts as having an act
_LEARNED: Final = 0.7  # an example that is less surely a request weighs more in the next fit
_REFITS: Final = 3
_REWEIGHT: Final = 5
_OFF: Final = 1  # in `SWITCHES`
_DEFERRED: Final = ACTS.index("deferred")
_NEVER_ASKING: Final = ("negated", "reported", "remark")  # unless the words are an example's own


class Seen(NamedTuple):
    """A call that the other heads would make of a text."""

    text: Utterance
    command: Command
    tool: str
    fold: int
    act: int | None
    """None for an example, which asks for its call in whatever way it does."""


class Variant(NamedTuple):
    """An example, put into a frame."""

    sample: Sample
    kind: str

    @property
    def is_counter(self) -> bool:
        return self.kind != ACTS[REQUEST]


def tally(variants: Sequence[Variant], stopped: Sequence[bool]) -> dict[str, tuple[int, int]]:
    """By kind, how many got no call, and how many there are."""
    kinds = [each.kind for each in variants]
    passed = [*itertools.compress(kinds, stopped)]
    return {kind: (passed.count(kind), kinds.count(kind)) for kind in sorted({*kinds})}


def _variant(sample: Sample, string: str, kind: str) -> Variant:
    text = sample.text.like(string)
    return Variant(sample._replace(text=text, words=text.whole), kind)


def with_small_talk(samples: Sequence[Sample], language: str) -> list[Sample]:
    """Examples with one call, with a remark added. Each keeps its example and its fold."""
    plain = [s for s in samples if len(s.value) == 1 and len(s.text.words) <= CALLS.longest_framed]
    talk = small_talk(language, random.Random(TRAINING.seed))
    return [
        _variant(sample, framed(frame, sample.text.string), ACTS[REQUEST]).sample
        for sample, frame in zip(plain[: CALLS.chatty], talk, strict=False)
    ]


def _seen(sample: Sample, draft: Draft, act: int | None) -> Iterator[Seen]:
    wanted = {call["name"] for call in sample.value}
    calls = draft.value if isinstance(draft.value, list) else ()
    for call, command in zip(calls, draft.commands, strict=False):
        if isinstance(call, dict) and call.get("name") in wanted:
            yield Seen(sample.text, command, call["name"], sample.fold, act)


class ActLearner:
    def __init__(
        self, prior: Prior, pooled: Sequence[Layer], drafted: Sequence[tuple[Sample, Draft]]
    ) -> None:
        """The drafts are by the heads that have seen all the samples."""
        self._prior, self._layer, self._last = prior, pooled[0], pooled[-1]
        self._drafted = [each for each in drafted if each[0].value][: CALLS.most_examples]
        self._seen = [each for s, draft in self._drafted for each in _seen(s, draft, None)]
        self._asking = self._asking_acts() if self._seen else {}

    def _features(self, seen: Sequence[Seen]) -> tuple[list[tuple[Floats, bool]], Floats]:
        """Each view's rows, and the prior's scores."""
        signs, head = self._prior
        views = (act_views(each.text, self._layer, signs, each.command) for each in seen)
        matrices = matrices_of(views, len(seen))
        return matrices, matrices[-1][0] @ head.weights + head.bias

    def _asking_acts(self) -> dict[str, list[int]]:
        """For each tool, the acts by which its examples ask for it."""
        chances = np.exp(log_chances(self._features(self._seen)[1]))
        tools, asking = [each.tool for each in self._seen], {}
        for tool in dict.fromkeys(tools):
            usual = (chances[np.array(tools) == tool] > _CLEAR).mean(0) >= CALLS.asking_share
            acts = {at for at in np.flatnonzero(usual).tolist() if ACTS[at] not in _NEVER_ASKING}
            asking[tool] = {REQUEST, *acts}
        for call in (call for sample, _ in self._drafted for call in sample.value):
            if any(map(_is_moment, call["arguments"].values())):  # it can say when
                asking.setdefault(call["name"], {REQUEST}).add(_DEFERRED)
        return {tool: sorted(acts) for tool, acts in asking.items()}

    def _switches(self) -> tuple[dict[str, list[int]], dict[str, list[str]], list[str]]:
        """A tool stands for the switches in its name or a third of its examples, if unopposed."""
        said = collections.defaultdict[str, list[set[int]]](list)
        for text, (words, _, values, _), tool, *_ in self._seen:
            said[tool].append(
                switches_in(text.words[at] for at in range(*words) if at not in values)
            )
        found, stoppers = {}, set[str]()
        for tool, own in said.items():
            counts = collections.Counter(at for each in own for at in each)
            usual = {at for at in counts if 3 * counts[at] >= len(own)}
            usual |= switches_in(Names.words_of(tool))
            found[tool] = sorted(at for at in usual if 4 * counts[at ^ 1] <= counts[at])
            stoppers.update([tool] if _OFF in {*usual, *counts} else ())
        excused = {tool: list[str]() for tool in found}
        for text, command, tool, *_ in self._seen:
            excused[tool] += sorted(opposites(found[tool], text, command))
            stoppers.update([tool] if says_to_stop(text, command) else ())
        return found, excused, sorted(stoppers)

    def variants(self, language: str) -> list[Variant]:
        """Examples in frames, still to be encoded. Each frame gets about as many as any other."""
        plain = [
            (sample, draft)
            for sample, draft in self._drafted
            if len(sample.value) == 1
            and len(sample.text.words) <= CALLS.longest_framed
            and not sample.text.string.rstrip().endswith("?")
            and {*self._asking.get(sample.value[0]["name"], ())} <= {REQUEST, _DEFERRED}
        ]
        shuffler, variants = random.Random(TRAINING.seed), []
        shuffled = shuffler.sample(known := frames(language), len(known))
        pairs = zip(itertools.cycle(plain), itertools.cycle(shuffled))
        for (sample, _), (act, frame) in itertools.islice(pairs, CALLS.variants):
            if act == REQUEST or act not in self._asking.get(sample.value[0]["name"], ()):
                variants.append(_variant(sample, framed(frame, sample.text.string), ACTS[act]))
        for sample, draft in plain[: CALLS.variants // len(ACTS)]:
            if start := min((each[0] for each in draft.sources.values()), default=0):
                variants.append(_variant(sample, sample.text.string[:start], CUT_SHORT))
        return variants

    def fit(
        self, variants: Sequence[Variant], drafts: Sequence[Draft], held: int
    ) -> list[ActDetector]:
        """A detector for each of the first `held` folds that has not seen it, then the final one.

        There is none if no example has a call.
        """
        if not self._seen:
            return []
        seen = [*self._seen]
        for (sample, kind), draft in zip(variants, drafts, strict=True):
            seen += _seen(sample, draft, ACTS.index(kind)) if kind in ACTS else ()
        signs, switches, detectors = self._prior.signs, self._switches(), []
        for fold, head in enumerate(self._heads(seen, held)):
            known = [each[:3] for each in self._seen if each.fold != fold or fold == held]
            things = fit_thing_detector(known, self._last)
            detectors.append(ActDetector(signs, head, self._layer, self._asking, things, *switches))
        return detectors

    def _heads(self, seen: Sequence[Seen], held: int) -> Iterator[Linear]:
        (matrices, scores), start = self._features(seen), self._prior.head
        scalings = [standardize(*each, (1,)) for each in matrices]
        centre, scale = (np.concatenate(each) for each in zip(*scalings, strict=True))
        rows, widen = row_basis(np.hstack([matrix for matrix, _ in matrices]))
        rights, folds = np.zeros_like(scores), np.array([each.fold for each in seen])
        for row, each in zip(rights, seen, strict=True):
            row[self._asking.get(each.tool, REQUEST) if not each.act else each.act] = 1
        shares = np.array([[1 if each.act is None else CALLS.variant_weight] for each in seen])
        is_example = np.array([each.act is None for each in seen])
        for fold in [*range(held), NO_FOLD]:
            weights = (shares * (folds != fold)[:, None]).astype(np.float32)
            for _ in range(1 + _REFITS):
                change = _adapted(rows, scores, rights, weights)
                asked = (np.exp(log_chances(scores + rows @ change)) * rights).sum(1)
                if not (missed := is_example & (folds != fold) & (asked < _LEARNED)).any():
                    break
                weights[missed] *= _REWEIGHT
            change = widen(change) * scale[:, None]
            bias = start.bias - centre @ change
            change[-len(start.weights) :] += start.weights
            yield Linear(change, bias).rounded()


def _is_moment(value: Any) -> bool:
    return isinstance(value, str) and any("duration" not in each for each in moment_forms(value))


def _adapted(rows: Floats, scores: Floats, rights: Floats, weights: Floats) -> Floats:
    """The least change to the prior's weights that gives each row one of its right acts."""

    def objective(change: Floats) -> tuple[float, Floats]:
        chances = np.exp(log_chances(scores + rows @ change)) + 1e-12
        right, pull = (chances * rights).sum(1, keepdims=True), CALLS.change_penalty * change
        loss = float(np.vdot(pull, change) / 2 - np.vdot(weights, np.log(right)))
        return loss, rows.T @ (weights * chances * (1 - rights / right)) + pull

    return minimize(objective, np.zeros((rows.shape[1], len(ACTS)), np.float32), 30)
