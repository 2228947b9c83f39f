"""Works out from the examples how to fill each part of an answer.

This has what holds for any text. `plans.sentences` and `documents.planning` add how spans and the
items of a list are found.
"""

from __future__ import annotations

import abc
import collections
import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.shapes import (
    Array,
    Constants,
    Number,
    Object,
    Shape,
    fingerprint,
    spell,
)
from tokentrie.errors import InputError, Problem
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap, Shapes, constants_of, in_order, tags_of, under
from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.heads.datasets import ClassifierData, Sample, SpanData
from tokentrie.tasks.heads.fitting import NO_FOLD
from tokentrie.tasks.heads.tagger_data import TaggerData
from tokentrie.tasks.plans.conversions import is_numeral, kind_of, moment_forms
from tokentrie.tasks.plans.occurrences import (
    are_named,
    command_words,
    locate_values,
    preferences,
    unfound,
)
from tokentrie.tasks.plans.plan import (
    ABSENT,
    Branch,
    Fixed,
    Labels,
    Node,
    Quoted,
    Struct,
    Tagged,
    members,
)
from tokentrie.tasks.plans.telling_words import learn_cues

MAX_LABELS: Final = 4096
"""Of one classifier."""

_MOST_NAMED: Final = 1000  # with more constants than this, only those of the examples are learned
_MOST_KEYS: Final = 256  # of an object that does not list its own
_RECURRING: Final = 0.7  # the share of repeated values at which an open field counts as closed
_LONGEST_SCALE: Final = 10
_NAMED: Final = 6.0  # the log odds that a constant's name in a text is the field's value
_LARGEST_FIXED: Final = 10**6  # a longer number that never varies is someone's own
_FEWEST_WRITTEN: Final = 3  # fewer examples of a case that the model must write are outliers

Samples: TypeAlias = Sequence[Sample]
Dataset: TypeAlias = ClassifierData | SpanData


def is_nothing(value: Any) -> bool:
    return value is None or value is ABSENT or value == []


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _recur(values: Sequence[Any]) -> set[Hashable]:
    """The values that come more than once, if most do."""
    counts = collections.Counter(map(fingerprint, values))
    repeated = {key: count for key, count in counts.items() if count > 1}
    return set(repeated) if sum(repeated.values()) >= _RECURRING * len(values) else set()


def _is_quantity(value: Any) -> bool:
    """A number, a date or a time, which is never a label just because it recurs."""
    if isinstance(value, str):
        return bool(moment_forms(value))
    return not isinstance(value, bool)


def _is_scale(shapes: Shapes) -> bool:
    """Whether it allows only a few whole numbers, as a rating does."""
    for shape in shapes:
        if isinstance(shape, Number) and shape.integer:
            limits = [bound for keyword, bound in shape.limits if "imum" in keyword]
            return len(limits) > 1 and max(limits) - min(limits) <= _LONGEST_SCALE
    return False


class Planner(abc.ABC):
    reads_documents = False

    def __init__(self, form: Form, samples: Samples) -> None:
        self._form, self._validity = form, form.validity
        self.datasets: list[Dataset] = []
        """What each head of the plan is to learn."""
        self.names: dict[str, Utterance] = {}
        """The labels' own names, which serve as one more example of each."""
        self.problems: list[Problem] = []
        self._clauses = samples
        """The examples, or their parts that belong to the items of the list being planned."""
        self._path: list[str] = []

    def plan(self) -> Node:
        samples, shapes = self._clauses, self._form.shapes
        has_constants = any(isinstance(shape, Constants) for shape in shapes)
        if has_constants and all(self._is_constant(sample.value, shapes) for sample in samples):
            return self._cases(samples, shapes, TaggerData())
        return self._scope(samples, shapes)

    @abc.abstractmethod
    def _with_head(
        self, node: Quoted, located: Samples, rest: Samples, shapes: Shapes, tagging: TaggerData
    ) -> Node:
        """Gives a quoted field the head that finds its spans.

        Each sample of `located` lists the places of each of its values. `rest` have no value.
        """

    @abc.abstractmethod
    def _items(self, samples: Samples, shape: Shape) -> Node:
        """For a list whose items all have the same meaning."""

    def _goes_unsaid(self, value: Any) -> bool:
        """Whether a text may have this value without any words for it."""
        return False

    def _lacks_value(self, sample: Sample, *, is_closed: bool) -> bool:
        """Whether a sample whose value was not found shows what to answer without a span."""
        return True

    def _head(self, dataset: Dataset) -> int:
        self.datasets.append(dataset)
        return len(self.datasets) - 1

    def _tagged(self, tagging: TaggerData, body: Node) -> Node:
        """Puts a tagger above the node, if any of its fields has claimed spans."""
        if not tagging.kinds:
            return body
        for node in members(body):
            if isinstance(node, Branch | Labels):
                dataset = self.datasets[node.head]
                assert isinstance(dataset, ClassifierData)
                node.sees_spans, dataset.beside = True, tagging.quoted
        return Tagged(self._head(tagging), body)

    def _scope(self, samples: Samples, shapes: Shapes) -> Node:
        """The quoted values of samples that all take the same path share one tagger."""
        tagging = TaggerData()
        return self._tagged(tagging, self._node(samples, shapes, tagging))

    def _is_constant(self, value: Any, shapes: Shapes) -> bool:
        closed = [shape for shape in shapes if isinstance(shape, Constants)]
        return (
            value is None or isinstance(value, bool) or bool(self._validity.holder(closed, value))
        )

    def _node(self, samples: Samples, shapes: Shapes, tagging: TaggerData) -> Node:
        """Plans one value: as a quote or as labels if that fits, and otherwise case by case."""
        checkpoint()
        if not any(isinstance(shape, Array) and shape.prefix for shape in shapes):
            values = [sample.value for sample in samples if not is_nothing(sample.value)]
            node = None
            if values and all(map(is_scalar, values)):
                node = self._quoted(samples, shapes, tagging, is_list=False)
            elif values and all(isinstance(v, list) and all(map(is_scalar, v)) for v in values):
                if not are_named(samples, under(shapes, 0)):
                    node = self._labels(samples, shapes, must_be_closed=True)
                node = node or self._quoted(samples, shapes, tagging, is_list=True)
                node = node or self._labels(samples, shapes, must_be_closed=False)
            if node:
                return node
        return self._cases(samples, shapes, tagging)

    def _quoted(
        self, samples: Samples, shapes: Shapes, tagging: TaggerData, *, is_list: bool
    ) -> Node | None:
        """Plans to take the values from the text. None unless most of them stand in their texts."""
        listed = [[] if is_nothing(s.value) else s.value if is_list else [s.value] for s in samples]
        values = [value for each in listed for value in each]
        items = under(shapes, 0) if is_list else shapes
        is_closed = all(isinstance(shape, Constants) for shape in items)
        if all(isinstance(value, bool) for value in values) or (
            is_closed and not is_list and len(constants_of(shapes)) == 1
        ):
            return None
        conversions, wordings, located = locate_values(
            [sample.of(each) for sample, each in zip(samples, listed, strict=True)],
            items,
            self._form,
            self._clauses,
            is_document=self.reads_documents,
        )
        places = [
            [[p.words for p in each.places] for each in row if each.places] for row in located
        ]
        count = sum(map(len, places))
        if not count or 2 * count < sum(not self._goes_unsaid(value) for value in values):
            return None
        placed = [sample.of(each) for sample, each in zip(samples, places, strict=True)]
        rest = [sample for sample, each in zip(samples, places, strict=True) if not each]
        rest = [sample for sample in rest if self._lacks_value(sample, is_closed=is_closed)]
        need = 0 if rest or is_closed else math.log(len(samples) + 2)
        if is_closed and wordings and wordings.is_said:
            unsaid = [sample for sample in samples if is_nothing(sample.value)]
            need, wordings.is_optional = _NAMED, bool(unsaid)
            if self._form.makes_calls:  # "heat the car" names no unknown zone if an example has it
                own = command_words(unsaid, self._clauses, self._form)
                wordings.known = sorted({*wordings.known, *own})
            otherwise = self._rest(unsaid, shapes, is_list)
        else:
            # People also use other words than its name for a constant.
            is_guessed = is_closed and (not rest or count < len(values))
            otherwise = self._rest(samples if is_guessed else rest, shapes, is_list)
        repeats = any(len(set(each)) < len(each) for each in listed)
        node = Quoted(0, conversions, is_list, is_closed, need, otherwise, repeats)
        occurrences = [each for row in located for each in row]
        node.preferences, node.wordings = preferences(occurrences), wordings
        if self._form.makes_calls and not is_closed and not all(map(kind_of, conversions)):
            node.command_words = command_words(samples, self._clauses, self._form)
        kinds = filter(None, map(kind_of, conversions))
        said = [each for each in occurrences if not self._goes_unsaid(each.value)]
        self.problems += unfound(said, None if is_closed else next(kinds, None))
        return self._with_head(node, placed, rest, shapes, tagging)

    def _rest(self, samples: Samples, shapes: Shapes, is_list: bool) -> Node:
        """Plans what a quoted field is when no span is found, from the samples that have none."""
        if samples:
            tagging = TaggerData()
            return self._tagged(tagging, self._cases(samples, shapes, tagging, is_rest=True))
        for nothing in (list[Any](), None) if is_list else (None,):
            if self._validity.holder(shapes, nothing):
                return Fixed(nothing)
        return ABSENT  # If the key is required, the model is left to write it.

    def _labels(self, samples: Samples, shapes: Shapes, *, must_be_closed: bool) -> Node | None:
        """Plans a list as any number of labels: an enum's values, or else those that recur."""
        lists: list[list[Any]] = [
            [] if is_nothing(sample.value) else sample.value for sample in samples
        ]
        items, seen = under(shapes, 0), [value for each in lists for value in each]
        if must_be_closed:
            known = constants_of(items) if all(isinstance(s, Constants) for s in items) else []
            keys = set(map(fingerprint, known if len(known) <= _MOST_NAMED else seen))
        else:
            keys = {each for each in _recur(seen) if not _is_quantity(each)}
            known = sorted({fingerprint(value): value for value in seen}.values(), key=str)
        values = [value for value in known if fingerprint(value) in keys]
        if not values or any(len(set(map(fingerprint, each))) < len(each) for each in lists):
            return None
        numbers = {fingerprint(value): number for number, value in enumerate(values)}
        labelled = [
            sample.of([numbers[key] for key in map(fingerprint, each) if key in numbers])
            for sample, each in zip(samples, lists, strict=True)
        ]
        dataset = self._classifier_data(labelled, values, exclusive=False)
        empty = [sample.value for sample in samples if is_nothing(sample.value)]
        most = [shape.most for shape in shapes if isinstance(shape, Array) and shape.most]
        fewest = [shape.fewest for shape in shapes if isinstance(shape, Array) and not empty]
        otherwise = ABSENT if ABSENT in empty else Fixed(empty[0] if empty else [])
        counts = max([not empty, *fewest]), max(most or [len(values)])
        return Labels(self._head(dataset), values, *counts, otherwise)

    def _classifier_data(
        self, samples: list[Sample], names: Sequence[Any], *, exclusive: bool
    ) -> ClassifierData:
        """`names` has an entry for each label, which is a string if the label has one."""
        if len(names) > MAX_LABELS:
            raise InputError(f"a field can have at most {MAX_LABELS} labels, not {len(names)}")
        counts = collections.Counter(label for sample in samples for label in sample.value)
        field = "".join(self._path).removeprefix(".")
        where = f" for {field:.80}" * bool(field.strip("[]"))
        self.problems += [
            Problem(sample.example, f"it is the only example of {spell(names[label]):.80}{where}")
            for sample in samples
            for label in sample.value
            if counts[label] == 1 and isinstance(names[label], str)
        ]
        for label, name in enumerate(names):
            string = self._form.meaning(name) if isinstance(name, str) else None
            if string is not None and (not counts[label] or re.search(r"[^\W\d_]{3}", string)):
                text = self.names.setdefault(string, Utterance(string))
                samples.append(Sample(-1, NO_FOLD, text, text.whole, [label]))
        return ClassifierData(samples, len(names), exclusive)

    def _cases(
        self, samples: Samples, shapes: Shapes, tagging: TaggerData, *, is_rest: bool = False
    ) -> Node:
        """Sorts the samples into cases, and has a classifier pick one if there are several.

        A case is a constant, a kind of object, a list, or what the model must write.
        """
        scalars = (sample.value for sample in samples if is_scalar(sample.value))
        recurring = _recur([value for value in scalars if not self._is_constant(value, shapes)])
        values = {fingerprint(sample.value) for sample in samples if is_scalar(sample.value)}
        if not _is_scale(shapes):
            # What never varies is fixed, and "a coffee" or just "coffee" is one.
            usual = {1} if is_rest else values if len(values) == 1 else set()
            kept = (each for each in recurring if isinstance(each, int | float) and each in usual)
            kept = (each for each in kept if abs(each) < _LARGEST_FIXED)
            labels = (each for each in recurring if not _is_quantity(each))
            recurring = {each for each in labels if not (is_rest and is_numeral(each))} | {*kept}
        groups: dict[tuple[str, Any], list[Sample]] = {}
        for sample in samples:
            value = sample.value
            if value is ABSENT or self._is_constant(value, shapes):
                case: tuple[str, Any] = "constant", fingerprint(value)
            elif is_scalar(value):
                is_label = fingerprint(value) in recurring
                case = ("constant", fingerprint(value)) if is_label else ("written", None)
            elif is_rest:
                case = ("written", None) if value else ("constant", fingerprint(value))
            else:
                case = type(value).__name__, self._validity.holder(shapes, value)
            groups.setdefault(case, []).append(sample)
        if len(groups) > 1 and len(groups.get(("written", None), ())) < _FEWEST_WRITTEN:
            groups.pop(("written", None), None)
        is_choice = shapes is self._form.shapes and self._form.is_choice
        has_values = any(s.value for s in samples if s.value is not ABSENT)
        unseen = self._unseen(groups, shapes) if is_choice or has_values else []
        if len(groups) == 1 and not unseen:
            return self._case(*next(iter(groups)), next(iter(groups.values())), tagging)
        options, names = [], []
        for (kind, shape), group in groups.items():
            own = TaggerData()
            options.append(self._tagged(own, self._case(kind, shape, group, own)))
            names.append(group[0].value if kind == "constant" else _name_of(shape))
        labelled = [s.of([label]) for label, group in enumerate(groups.values()) for s in group]
        is_argument = self._form.makes_calls and all(
            kind == "constant" and not is_nothing(group[0].value)
            for (kind, _), group in groups.items()
        )
        alone = [each.of(each.value[0]) for each in labelled]
        cues = learn_cues(alone, self._clauses) if is_argument else None
        dataset = self._classifier_data(
            labelled, names + [name for name, _ in unseen], exclusive=True
        )
        return Branch(self._head(dataset), options + [node for _, node in unseen], cues=cues)

    def _unseen(self, groups: dict[tuple[str, Any], Any], shapes: Shapes) -> list[tuple[str, Node]]:
        """The labels and kinds of object that no example has, and that are known by name."""
        unseen: list[tuple[str, Node]] = [
            (value, Fixed(value))
            for value in constants_of(shapes)
            if isinstance(value, str) and ("constant", value) not in groups
        ]
        for shape in shapes:
            if (
                isinstance(shape, Object)
                and ("dict", shape) not in groups
                and (name := _name_of(shape))
            ):
                unseen.append((name, _bare(shape)))
        return unseen if len(unseen) <= _MOST_NAMED else []

    def _case(self, kind: str, shape: Any, samples: Samples, tagging: TaggerData) -> Node:
        if kind == "constant":
            return ABSENT if samples[0].value is ABSENT else Fixed(samples[0].value)
        if kind == "dict":
            return self._record(samples, shape, tagging)
        if kind == "list":
            return self._list(samples, shape, tagging)
        return Gap(all(isinstance(sample.value, str) for sample in samples))

    def _record(self, samples: Samples, shape: Shape, tagging: TaggerData) -> Node:
        counts = collections.Counter(key for sample in samples for key in sample.value)
        listed = shape.fields if isinstance(shape, Object) else {}
        others = [key for key in counts.elements() if key not in listed]
        recurring = _recur(others)
        if others and (len(set(others)) > _MOST_KEYS or not recurring):
            return Gap()
        fields = {}
        # A key that comes only once may be someone's words, and would be saved with the task.
        for key in in_order((k for k in counts if k in listed or k in recurring), [shape]):
            values = [sample.value.get(key, ABSENT) for sample in samples]
            nothing = None if None in values else ABSENT
            own = [
                s.of(nothing if v is ABSENT else v) for s, v in zip(samples, values, strict=True)
            ]
            self._path.append(f".{key}")
            fields[key] = self._node(own, under([shape], key), tagging)
            self._path.pop()
        return Struct(fields)

    def _list(self, samples: Samples, shape: Shape, tagging: TaggerData) -> Node:
        lengths = {len(sample.value) for sample in samples}
        if lengths == {0}:
            return Fixed([])
        if isinstance(shape, Array) and shape.prefix:
            fields = {
                str(at): self._node(
                    [s.of(s.value[at]) for s in samples], under([shape], at), tagging
                )
                for at in range(max(lengths) if len(lengths) == 1 else 0)
            }
            return Struct(fields, is_list=True) if fields else Gap()
        return self._items(samples, shape)

    def _item(self, items: Samples, shape: Shape) -> Node:
        self._path.append("[]")
        outer, self._clauses = self._clauses, items
        body, self._clauses = self._scope(items, under([shape], 0)), outer
        self._path.pop()
        return body


def _bare(shape: Object) -> Struct:
    """An object with only what it must have and can have in only one way."""
    tags, fields = tags_of(shape), dict[str, Node]()
    for key in in_order(shape.required, [shape]):
        if key in tags:
            fields[key] = Fixed(tags[key])
        elif [type(each) for each in under([shape], key)] == [Object]:
            fields[key] = Struct({})
    return Struct(fields)


def _name_of(shape: Shape | None) -> str | None:
    tags = tags_of(shape).values() if isinstance(shape, Object) else ()
    return next((tag for tag in tags if isinstance(tag, str)), None)
