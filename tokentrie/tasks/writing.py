"""The model's part in learning: it writes the gaps of held-out drafts, and bids for weak fields."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from tokentrie.errors import GenerationError, InputError, PromptTooLongError
from tokentrie.examples.forms import Form
from tokentrie.examples.pairs import same
from tokentrie.examples.validity import Gap, has_gaps
from tokentrie.interrupts import checkpoint
from tokentrie.options import Settings
from tokentrie.progress import Progress
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.host import LanguageModel
from tokentrie.tasks.plans.plan import Node, Quoted, top_fields, walk
from tokentrie.tasks.samples import answer_kind

Field: TypeAlias = str | None
"""A key of the answer, or None for the whole of one that is no object."""

_TRIED: Final = 16  # examples on which it competes for weak fields
_WEAK: Final = 0.7
_LEAD: Final = 2  # wins, beyond two for each loss
_LEAD_OVER_QUOTES: Final = 8
_SHOWN: Final = 6
_SHOWN_CHARACTERS: Final = 2400


class Attempt(NamedTuple):
    value: Any
    """As plain JSON, or None if the model failed to give one."""
    chance: float
    """The model's own, for the parts that it wrote."""


def fits(draft: Any, expected: Any, *, gaps_fit: bool = False) -> bool:
    """Whether a draft's learned parts are right. By default only a string's gap is no mistake."""
    if isinstance(draft, Gap):
        return gaps_fit or (draft.is_string and isinstance(expected, str))
    if not has_gaps(draft):
        return same(draft, expected)
    if isinstance(draft, dict) and isinstance(expected, dict):
        members = ((draft.get(key), expected.get(key)) for key in {*draft, *expected})
    elif isinstance(draft, list) and isinstance(expected, list) and len(draft) == len(expected):
        members = (pair for pair in zip(draft, expected, strict=True))
    else:
        return False
    return all(fits(*pair, gaps_fit=gaps_fit) for pair in members)


def agreement(plan: Node, draft: Any, expected: Any) -> dict[Field, bool]:
    """Whether each field that is learned so far is right."""
    if not (fields := top_fields(plan)):
        return {} if isinstance(plan, Gap) else {None: fits(draft, expected)}
    return {
        key: isinstance(draft, dict) and fits(draft.get(key), expected.get(key))
        for key, node in fields.items()
        if not isinstance(node, Gap)
    }


@dataclasses.dataclass
class FieldWriter:
    """Has the language model write fields of the examples."""

    form: Form
    """As the model compiles it."""
    samples: Sequence[Sample]
    model: LanguageModel

    def shown(self, but: Sample | None = None) -> list[tuple[str, str]]:
        """The examples that the model sees before it writes, of as many kinds as can be."""
        kinds: collections.Counter[str] = collections.Counter()
        ranked = []
        for sample in self.samples:
            if not but or sample.text.string != but.text.string:
                kinds[kind := answer_kind(sample.value)] += 1
                ranked.append((kinds[kind], sample))
        shown, room = [], _SHOWN_CHARACTERS
        for _, sample in sorted(ranked, key=lambda each: each[0]):
            pair = sample.text.string, self.form.text(sample.value)
            if len(pair[0]) + len(pair[1]) <= room:
                shown.append(pair)
                room -= len(pair[0]) + len(pair[1])
            if len(shown) == _SHOWN:
                break
        return shown

    def attempt(self, sample: Sample, draft: Any, shown: list[tuple[str, str]]) -> Attempt:
        form = self.form.for_text(sample.text.string)
        constraint = dataclasses.replace(form.around(draft), load=form.plain)
        settings = Settings(max_tokens=64 + len(self.form.text(sample.value)), thinking="off")
        try:
            result = self.model.write(sample.text.string, shown, constraint, settings)
        except (GenerationError, PromptTooLongError):
            checkpoint()  # a cancel or a deadline is no failure of the model's
            return Attempt(None, 0)
        return Attempt(result.value, result.probability or 0)

    def better_fields(
        self, plan: Node, drafts: Sequence[tuple[Sample, Any]], progress: Progress
    ) -> list[Field]:
        """The fields that the model clearly writes better than the heads fill them."""
        right = [agreement(plan, draft, sample.value) for sample, draft in drafts]
        weak = [key for key in right[0] if sum(each[key] for each in right) < _WEAK * len(right)]
        wins, losses = collections.Counter[Field](), collections.Counter[Field]()
        tried = drafts[:_TRIED] if weak else []
        with progress(len(tried), "comparing") as tick:
            for (sample, draft), ours in zip(tried, right, strict=False):
                gaps: Any = Gap()
                if None not in weak and isinstance(draft, dict):
                    keys = (key for key in top_fields(plan) if key in draft or key in weak)
                    gaps = {key: Gap() if key in weak else draft[key] for key in keys}
                theirs = {}
                with contextlib.suppress(InputError):
                    written = self.attempt(sample, gaps, self.shown(sample))
                    theirs = agreement(plan, self.form.draft(written.value), sample.value)
                wins.update(key for key in weak if theirs.get(key) and not ours[key])
                losses.update(key for key in weak if ours[key] and not theirs.get(key))
                tick()
        # A quote can be checked against its source, and a model's slips look like values.
        nodes = {key: walk(plan if key is None else top_fields(plan)[key]) for key in weak}
        quoted = {key for key in weak if any(isinstance(each, Quoted) for each in nodes[key])}
        lead = {key: _LEAD_OVER_QUOTES if key in quoted else _LEAD for key in weak}
        return [key for key in weak if wins[key] >= 2 * losses[key] + lead[key]]
