"""Where a field's values stand in its examples, and what follows for how it is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.constraints.schema.shapes import Constants, spell
from tokentrie.errors import Problem
from tokentrie.evidence.cues import is_relative
from tokentrie.evidence.names import Names
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Shapes, constants_of
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.clauses import scalars
from tokentrie.tasks.plans.conversions import NAME, Conversion, flattened, is_numeral, kind_of
from tokentrie.tasks.plans.locating import Place, explain, locate
from tokentrie.tasks.plans.namelists import NameList
from tokentrie.tasks.plans.quotes import (
    FROM,
    MONEY,
    ORIGIN,
    RELATIVE,
    UNTIMED,
    follows,
    is_in_duration,
)
from tokentrie.tasks.plans.readings import WEAK, learn_preferences
from tokentrie.tasks.plans.wordings import NameFinder, Wordings, content_keys, learn_wordings

UNFOUND: Final = "its value cannot be found in its text"

# Of a field's examples, the share that must name their value for it never to be guessed.
_SAID_IN_CALLS: Final = 0.5
_SAID_IN_LISTS: Final = 0.7
_SAID_ELSEWHERE: Final = 0.9
_MOST_WORDED: Final = 0.75  # of a field's numbers, the share that may be words such as "mute"


class Occurrence(NamedTuple):
    """One value of an example, and the places in its text that could have given it."""

    sample: Sample
    value: Any
    places: list[Place]


def _is_origin(sample: Sample, place: Place) -> bool:
    others = sample.text.expressions(place.found.expression.kind) if place.found else ()
    is_first = any(place.words[1] <= e.words[0] < sample.words[1] for e in others if not e.is_weak)
    return is_first or follows(sample.text, place.words, FROM)


def preferences(occurrences: Sequence[Occurrence]) -> dict[str, float]:
    """Learns which readings a field takes, such as the evening for "at 7"."""
    best = [(sample.text.now, places[0]) for sample, _, places in occurrences if places]
    # A label from another day could pass for a reading in the past.
    is_stale = any(place.is_stale for _, place in best)
    sure = [
        (place.found.expression, place.rights, now)
        for now, place in best
        if place.found and not (is_stale and place.found.expression.is_relative)
    ]
    found = learn_preferences([(each.readings, rights, now) for each, rights, now in sure])
    found |= {WEAK: 0} if any(each.is_weak for each, _, _ in sure) else {}
    numbers = [
        (sample.text, place.words)
        for sample, _, places in occurrences
        for place in places[:1]
        if place.found and place.found.expression.kind == "number"
    ]
    found |= {RELATIVE: 0} if any(is_relative(text.words, span) for text, span in numbers) else {}
    found |= {UNTIMED: 0} if numbers and not any(is_in_duration(*each) for each in numbers) else {}
    found |= {ORIGIN: 0} if any(_is_origin(s, p[0]) for s, _, p in occurrences if p) else {}
    amounts = sum(place.found.is_money for _, place in best if place.found)
    return found | ({MONEY: 0} if 2 * amounts > len(best) else {})


def unfound(occurrences: Sequence[Occurrence], kind: str | None) -> Iterator[Problem]:
    """Reports the values that were not found, of a field that takes expressions of this kind."""
    for sample, value, places in occurrences:
        if places and places[0].is_stale:
            words, day = sample.text.quote(places[0].words), sample.text.now.date()
            cause = f"{words!r:.80} is not {spell(value)} on {day}; give the example its own now"
        elif kind and not places:
            cause = f"no {kind} in it is {spell(value):.80}"
        else:
            continue
        yield Problem(sample.example, f"{UNFOUND}: {cause}")


def _values(answer: Any, form: Form) -> set[Any]:
    """The scalars of an answer, without a tool's name, whose words are the command's own."""
    is_call = form.makes_calls and isinstance(answer, dict)
    return set(scalars(answer.get("arguments", answer) if is_call else answer))


def command_words(samples: Sequence[Sample], clauses: Sequence[Sample], form: Form) -> list[str]:
    """Digests of the words in the samples' commands that are in no value of theirs."""
    own, said, quoted = {(each.example, each.words) for each in samples}, set[str](), set[str]()
    for example, _, text, words, call in clauses:
        if (example, words) in own:
            said |= content_keys(text.words[slice(*words)])
            quoted.update(*(content_keys(Names.words_of(str(v))) for v in _values(call, form)))
    return sorted(said - quoted)


def are_named(samples: Sequence[Sample], items: Shapes) -> bool:
    """Whether the texts name most of the constants in the samples' lists."""
    if not all(isinstance(shape, Constants) for shape in items):
        return False
    names, named = Names(constants_of(items)), []
    for sample in (each for each in samples if isinstance(each.value, list)):
        found = names.find(sample.text.words, *sample.words).values()
        named += [value in found for value in sample.value]
    return sum(named) >= _SAID_IN_LISTS * len(named)


class Located(NamedTuple):
    conversions: list[Conversion]
    wordings: Wordings | None
    occurrences: list[list[Occurrence]]
    """For each sample, one for each of its values."""


def locate_values(
    samples: Sequence[Sample],
    shapes: Shapes,
    form: Form,
    clauses: Sequence[Sample],
    *,
    is_document: bool,
) -> Located:
    """Finds how a field's values stand in their texts: as copies, expressions or names.

    Each sample's value is a list. `clauses` are those of all examples, with their answers.
    """
    wanted = [(sample.text, sample.words, value) for sample in samples for value in sample.value]
    values, validity = [value for *_, value in wanted], form.validity
    is_decimal = all(map(is_numeral, values)) and not validity.holder(shapes, "x")
    is_decimal = is_decimal and bool(validity.holder(shapes, "0.5"))
    conversions = explain(wanted, copies=not is_decimal)
    if is_document and all(str(value) == " ".join(str(value).split()) for value in values):
        conversions = [*dict.fromkeys(map(flattened, conversions))]  # a line may break anywhere
    is_closed = all(isinstance(shape, Constants) for shape in shapes)
    is_named = is_closed and all(isinstance(value, str) for value in values)
    if is_named:
        conversions = [each for each in conversions if kind_of(each) or each == "digits"]
    found = [
        [Occurrence(s, value, locate(s.text, s.words, value, conversions)) for value in s.value]
        for s in samples
    ]
    constants = constants_of(shapes) if is_named else []
    if is_named:  # every field with these constants shows how they are worded
        known = set(constants)
        unplaced = [s.of(v) for s in clauses for v in dict.fromkeys(scalars(s.value)) if v in known]
    else:
        lost = (each for row in found for each in row if not each.places)
        unplaced = [s.of(v) for s, v, _ in lost if not isinstance(v, str) and v != 1]
        # If most numbers are not in their texts, the field is a rating, for a classifier.
        if is_document or len(unplaced) > _MOST_WORDED * len(values):
            unplaced = []
    if not unplaced:
        return Located(conversions, None, found)
    others = [sample.of(_values(sample.value, form)) for sample in clauses]
    least = _SAID_IN_CALLS if form.makes_calls else _SAID_ELSEWHERE
    listed = NameList(constants)
    wordings = learn_wordings(unplaced, listed, others, least)
    if not is_named and not wordings.aliases:
        return Located(conversions, None, found)
    if is_named and not wordings.is_said:
        wordings.aliases = {}  # a classifier does better with what is put in many ways
    namer = NameFinder(listed, wordings)
    for sample, value, places in (each for row in found for each in row):
        named = namer.find(sample.text, sample.words)
        places += [Place(span) for span, each in named.items() if each == value]
    return Located([NAME, *conversions], wordings, found)
