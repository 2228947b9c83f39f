"""Compares answers with the expected ones, field by field."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.shapes import fingerprint, spell
from tokentrie.examples.pairs import HeldOut, same
from tokentrie.reports.metrics import Confusion, Label, Mistake, Score
from tokentrie.reports.report import Report

TOOL: Final = "tool"
"""The field that holds the names of the tools that are called."""
OTHER: Final = "(other)"
"""An expected value that is none of its field's labels."""

Answer: TypeAlias = Mistake
"""Right or wrong."""
_Values: TypeAlias = collections.Counter[Hashable]


def terms_of(source: Any) -> set[Hashable]:
    """The keys and constants that a constraint's JSON names, among its other words."""
    if isinstance(source, dict):
        return terms_of([*source, *source.values()])
    if isinstance(source, list | tuple):
        return {term for each in source for term in terms_of(each)}
    # A skeleton has its keys inside its fixed text.
    return {source, *source.split('"')} if isinstance(source, str) else {fingerprint(source)}


@dataclasses.dataclass(frozen=True)
class Scorer:
    terms: Collection[Hashable]
    """A field has labels if its answers are all among these."""
    makes_calls: bool
    hides_keys: bool = False
    """Whether other keys, which may be someone's words, go by `*`."""

    def report(self, answers: Sequence[Answer]) -> Report:
        pairs: dict[str, list[tuple[_Values, _Values]]] = collections.defaultdict(list)
        outcomes, mistakes = [], []
        for answer in answers:
            expected, given = self._fields(answer.expected), self._fields(answer.value)
            for name in {**given, **expected}:
                pairs[name].append((expected[name], given[name]))
            is_right = not answer.error and same(answer.expected, answer.value)
            outcomes.append((answer.probability, is_right))
            mistakes += [] if is_right else [answer]
        return Report(
            tuple(outcomes),
            {name: _score(each) for name, each in pairs.items()},
            tuple(cell for pair in pairs.items() for cell in self._cells(*pair, len(answers))),
            mistakes=tuple(sorted(mistakes, key=lambda each: -(each.probability or 0))),
        )

    def _fields(self, value: Any) -> dict[str, _Values]:
        found: dict[str, _Values] = collections.defaultdict(collections.Counter)
        if self.makes_calls and are_calls(value):
            leaves = [(TOOL, call["name"]) for call in value]
            for call in value:
                leaves += self._leaves(call.get("arguments"), call["name"])
        else:
            leaves = [*self._leaves(value, "")]
        for name, leaf in leaves:
            found[name][fingerprint(leaf)] += 1
        return found

    def _leaves(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, each in value.items():
                step = "*" if self.hides_keys and key not in self.terms else key
                yield from self._leaves(each, f"{name}.{step}" if name else step)
        elif isinstance(value, list):
            for each in value:
                yield from self._leaves(each, f"{name}[]")
        elif value is not None:
            yield name, value

    def _label(self, value: Hashable) -> str | None:
        if isinstance(value, tuple):  # a boolean's fingerprint
            return spell(value[1])
        if value not in self.terms:
            return None
        return value if isinstance(value, str) else spell(value)

    def _cells(
        self, name: str, pairs: Sequence[tuple[_Values, _Values]], total: int
    ) -> list[Confusion]:
        """A field's confusion matrix, which is empty unless every given value is a label."""
        answered = [self._label(value) for _, given in pairs for value in given]
        if not answered or None in answered:
            return []
        counts = collections.Counter[tuple[Label, Label]]({(None, None): total - len(pairs)})
        for expected, given in pairs:
            counts.update((label, label) for label in self._labels(expected & given))
            missed, extra = self._labels(expected - given), self._labels(given - expected)
            if len(missed) == len(extra) == 1:
                counts[missed[0], extra[0]] += 1
            else:  # there is no telling which stands for which
                counts.update([(each, None) for each in missed] + [(None, each) for each in extra])
        return [Confusion(name, *labels, count) for labels, count in counts.items() if count]

    def _labels(self, values: _Values) -> list[str]:
        return [OTHER if each is None else each for each in map(self._label, values.elements())]


def are_calls(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(call, dict) and isinstance(call.get("name"), str) for call in value
    )


def _score(pairs: Sequence[tuple[_Values, _Values]]) -> Score:
    counts = [((one & other).total(), one.total(), other.total()) for one, other in pairs]
    return Score(*map(sum, zip(*counts, strict=True)))


def cross_validated(
    held_out: Iterable[HeldOut], constraint: dict[str, Any], learned: object
) -> Report:
    """The report of a task. Apart from its mistakes, it has no word that the task lacks."""
    scorer = Scorer(terms_of([constraint, learned]), "tools" in constraint, True)
    answers = [Answer(e.index, e.text, e.expected, e.value, e.probability) for e in held_out]
    return dataclasses.replace(scorer.report(answers), is_cross_validated=True)
