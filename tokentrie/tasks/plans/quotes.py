"""Turns the spans of a quoted field into values. A number, date or time is always taken whole."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeAlias

from tokentrie.constraints.schema.shapes import ANY_TEXT
from tokentrie.evidence import reasons
from tokentrie.evidence.cues import is_cut_short, is_relative, ruled_out
from tokentrie.evidence.names import AMBIGUOUS, letters
from tokentrie.evidence.references import VAGUE
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap, Shapes, Validity, under
from tokentrie.tasks.encoder.utterance import Found, Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.heads.tagger import Whole
from tokentrie.tasks.plans.conversions import (
    COPIES,
    KINDS,
    NAME,
    OF_WORDS,
    Conversion,
    kind_of,
    written,
)
from tokentrie.tasks.plans.namelists import NameList, NameLists
from tokentrie.tasks.plans.plan import Quoted
from tokentrie.tasks.plans.readings import WEAK, choose
from tokentrie.tasks.plans.wordings import NameFinder, content_keys

Expressions: TypeAlias = dict[Stretch, tuple[Found, Conversion]]

_INITIALS: Final = re.compile(r"\b[^\W\d]\.[^\W\d]\.$")  # whose last stop is their own
_LONGEST_NOUN: Final = 2  # words; a dictated sentence may well repeat more of its command
_UNREADABLE: Final = 3.0  # log odds against a span that gives no value
_ALIAS: Final = 5.0  # against an alias beside a name, since it may have been learned by chance
_NO_MONEY: Final = 10.0  # and against a bare number beside an amount
_INFIRM: Final = 0.3  # the chance of a name that has a rival, or stands out of place

RELATIVE: Final = "relative"
"""A field has this preference if its examples have changes, as in "by 5"."""
UNTIMED: Final = "untimed"
"""A field has this preference if none of its examples' numbers is part of a duration."""
MONEY: Final = "money"
"""A field has this preference if its examples are amounts of money."""
ORIGIN: Final = "origin"
"""A field has this preference if an example's value follows "from", or is the first of two."""
FROM: Final = ("from", "von")
_TO: Final = ("to", "auf")


class Candidates(NamedTuple):
    """What a field could take from a clause, by the span that a tagger marks."""

    expressions: Expressions = {}  # noqa: RUF012
    names: Mapping[Stretch, Any] = {}
    ruled_out: Mapping[Stretch, Stretch] = {}
    """Those that the speaker takes back, with all the words for that."""

    def mentioned(self, span: Stretch) -> Iterator[int]:
        """The words that a value accounts for, unless it is a name or a number."""
        parts = [] if span in self.names else [span]
        if span in self.expressions:
            found = self.expressions[span][0]
            parts = [] if found.expression.kind == "number" else found.parts
        return (at for part in (*parts, *self.ruled_out.values()) for at in range(*part))

    def wholes(self, first: int) -> list[Whole]:
        """The spans that a tagger must take whole, in a clause that begins at the word `first`."""
        parts = {span: found.parts for span, (found, _) in reversed(self.expressions.items())}
        return [
            (start - first, stop - first, [(a - first, b - first) for a, b in own])
            for (start, stop), own in ({span: [span] for span in self.names} | parts).items()
            if (start, stop) not in self.ruled_out
        ]


@dataclass(slots=True, eq=False)
class Refused(Gap):
    """The text has words for the value, but they give none that the answer can have."""

    is_forbidden: bool = False

    @property
    def reason(self) -> str:
        return reasons.OUT_OF_RANGE if self.is_forbidden else reasons.UNKNOWN


def as_listed(name: Any, listed: NameList, shapes: Shapes, validity: Validity) -> Any:
    """A learned constant as today's list spells it. It is refused if it has been removed."""
    if name is not AMBIGUOUS and not validity.holder(shapes, name):
        name = listed.named(str(name)) or AMBIGUOUS
    return name if name is not AMBIGUOUS and validity.holder(shapes, name) else Refused()


class Quote(NamedTuple):
    value: Any
    characters: Stretch
    chance: float = 1.0
    """The chance that the right reading was chosen."""


def whole_expressions(
    text: Utterance, words: Stretch, conversions: Sequence[Conversion], *, takes_weak: bool
) -> Expressions:
    """The expressions among some words that a field could take, by the span to be marked."""
    kept: Expressions = {}
    taken: set[int] = set()
    for kind in KINDS:
        conversion = next((each for each in conversions if each.startswith(f"{kind} ")), None)
        for found in text.expressions(kind) if conversion else ():
            inside = [at for part in found.parts for at in range(*part)]
            if (
                words[0] <= found.words[0] < found.words[1] <= words[1]
                and (takes_weak or kind in ("duration", "time") or not found.is_weak)
                and (kind == "datetime" or taken.isdisjoint(inside))
            ):
                kept.setdefault(found.words, (found, str(conversion)))
                taken.update(() if found.expression.is_weak else inside)
    return kept


def is_in_duration(text: Utterance, number: Stretch) -> bool:
    if number[1] == len(text.words):  # where no unit can follow
        return False
    durations = (each.words for each in text.expressions("duration") if not each.is_weak)
    return any(start <= number[0] and number[1] < stop for start, stop in durations)


def follows(text: Utterance, span: Stretch, leads: Sequence[str]) -> bool:
    """One word may stand between, as in "from level 4"."""
    return any(word.lower() in leads for word in text.words[max(span[0] - 2, 0) : span[0]])


def _is_empty(text: Utterance, span: Stretch, command_words: Collection[str]) -> bool:
    """Whether it is only a word such as "it" or "the", a mark, or the command's own noun."""
    keys = content_keys(text.words[slice(*span)])
    if 0 < len(keys) <= _LONGEST_NOUN and keys.issubset(command_words):
        return True
    word = text.words[span[0]]
    is_mark = word.isascii() and not word.isalnum()
    return span[1] == span[0] + 1 and (is_mark or word in VAGUE or is_cut_short(text.words, span))


def _lacks_year(found: Found) -> bool:
    dates = [reading.value for reading in found.expression.readings]
    return any(
        (one.month, one.day) == (other.month, other.day) and abs(one.year - other.year) < 50
        for one, other in itertools.combinations(dates, 2)
    )


def _with_zeros(numeral: str, quote: str) -> str:
    """Restores the trailing zeros that a decimal has in the text."""
    whole, _, fraction = numeral.partition(".")
    match = re.search(rf"{whole[-1]}[.,]({fraction}0+)$", quote)
    return f"{whole}.{match[1]}" if match else numeral


class QuoteReader:
    """Finds the candidates for one quoted field, and reads a chosen span as its value."""

    def __init__(self, node: Quoted, shapes: Shapes, form: Form, lists: NameLists) -> None:
        self.node, self._validity, self._makes_calls = node, form.validity, form.makes_calls
        self._shapes = under(shapes, 0) if node.is_list else shapes
        self.listed = lists.of(self._shapes)
        self._of_words = [each for each in node.conversions if not kind_of(each)]
        self._takes_any_text = ANY_TEXT in self._shapes
        self.kinds = {kind for each in node.conversions if (kind := kind_of(each))}
        is_amount = form.makes_calls and self.kinds <= {"number", "duration"}
        self._drops_origins = is_amount and ORIGIN not in node.preferences
        self.may_fail = not self._takes_any_text or set(COPIES).isdisjoint(node.conversions)
        self.takes_text = node.is_list or not (node.is_closed or self.kinds)
        self.namer = NameFinder(self.listed, node.wordings) if node.wordings else None
        self.is_said = bool(node.is_closed and node.wordings and node.wordings.is_said)
        self.takes_none = bool(form.validity.holder(shapes, None))

    def candidates(
        self, text: Utterance, words: Stretch, passed_over: Sequence[Stretch]
    ) -> Candidates:
        node, takes_weak = self.node, WEAK in self.node.preferences
        found = whole_expressions(text, words, node.conversions, takes_weak=takes_weak)
        names = self.namer.find(text, words) if self.namer else {}
        spans = [*names, *(span for span, (each, _) in found.items() if not each.is_weak)]
        others = {span: span for span in passed_over}
        for start, stop in names if node.is_list else ():  # as in "ham, no olives"
            if start and letters(text.words[start - 1]) in ("no", "kein", "keine"):
                others[start, stop] = start - 1, stop
                spans.remove((start, stop))
        # "From 20 to 24" asks for 24, whereas a meeting "from 3 to 5" begins at 3.
        if len(found) > 1 and self._drops_origins and any(follows(text, s, _TO) for s in found):
            others |= {span: span for span in found if follows(text, span, FROM)}
        return Candidates(found, names, ruled_out(text.words, spans, words[0]) | others)

    def cost(self, text: Utterance, span: Stretch, candidates: Candidates) -> float:
        """The log odds against a span. Whether the constraint allows an expression is no matter."""
        expressions, names, taken_back = candidates
        is_candidate = span in names or span in expressions
        if self.is_said and self._of_words == [NAME] and not is_candidate:
            return math.inf
        if taken_back and any(start <= span[0] < stop for start, stop in taken_back.values()):
            return math.inf
        if span in expressions and MONEY in self.node.preferences:
            amounts = [each for each, (found, _) in expressions.items() if found.is_money]
            return _NO_MONEY * bool(amounts and span not in amounts)
        if span in names and self.namer:
            is_alias = {each: self.namer.is_loose(text.words, each) for each in names}
            if self.node.is_list:  # its need counts only for the first item
                return -self.node.need * self.is_said
            return _ALIAS * (is_alias[span] and not all(is_alias.values()))
        if span in expressions or self._from_words(text.quote(span)) is not None:
            return 0
        if not self.kinds:
            return math.inf if self.node.is_closed else _UNREADABLE
        # Such as "February 30". Other words are not even a wrong value.
        is_figure = any(text.is_number(word) for word in text.words[slice(*span)])
        return _UNREADABLE + self.node.need if is_figure else math.inf

    def is_unknown(
        self, text: Utterance, clause: Stretch, span: Stretch | None, explained: Collection[int]
    ) -> bool:
        """Whether the text asks for something that is none of the field's constants."""
        if not (namer := self.namer) or not self.is_said:
            return False
        if self.node.is_list and namer.lists_stranger(text, clause, explained):
            return True
        if span and namer.is_qualified(text.words, span, clause, explained):
            return True
        if span and (text.turns or namer.is_in_place(text.words, span, clause)):
            return False
        surely = bool(span) or namer.wordings.is_optional
        return namer.has_stranger(text.words, clause, explained, surely=surely)

    def firmness(
        self,
        text: Utterance,
        clause: Stretch,
        span: Stretch,
        candidates: Candidates,
        explained: Collection[int],
    ) -> float:
        """The chance that a name is meant as the value, and is not one of two or a passing word."""
        _, names, taken_back = candidates
        if not self.namer or span not in names:
            return 1
        rivals = (each for each in names if each[0] not in explained and each not in taken_back)
        if any(
            names[each] != names[span] and self.namer.is_in_place(text.words, each, clause)
            for each in rivals
        ):
            return _INFIRM
        return _INFIRM if self.namer.is_adrift(text.words, span, clause) else 1

    def read(self, text: Utterance, span: Stretch, candidates: Candidates) -> Quote:
        expressions, names, _ = candidates
        if span in names:
            return Quote(
                as_listed(names[span], self.listed, self._shapes, self._validity),
                text.characters(span),
            )
        if span not in expressions:
            if self._makes_calls and _is_empty(text, span, self.node.command_words):
                return Quote(Gap(), text.characters(span))
            start, stop = text.characters(span)
            stop += (
                bool(_INITIALS.search(text.string, max(start, stop - 4), stop + 1))
                and text.string[stop : stop + 1] == "."
            )
            value = self._from_words(text.string[start:stop])
            return Quote(Refused() if value is None else value, (start, stop))
        found, conversion = expressions[span]
        value, chance = choose(found.expression.readings, self.node.preferences, text.now)
        if value is None:
            return Quote(Refused(), found.characters)
        try:
            if self.node.year and _lacks_year(found):
                value = value.replace(year=self.node.year)
            value = written(conversion, value)
        except (ValueError, OverflowError, OSError):  # a day that the year or the zone lacks
            return Quote(Refused(), found.characters)
        if conversion == "number {}":
            value = _with_zeros(value, text.quote(span))
        if found.expression.kind == "number" and self._is_of_another_kind(text, span):
            return Quote(Refused(), found.characters)
        is_valid = self._validity.holder(self._shapes, value)
        return Quote(value if is_valid else Refused(is_forbidden=True), found.characters, chance)

    def _is_of_another_kind(self, text: Utterance, number: Stretch) -> bool:
        """Whether it is a change or a length of time, which the examples' numbers are not."""
        preferences = self.node.preferences
        if (
            (self._makes_calls or text.turns)
            and RELATIVE not in preferences
            and is_relative(text.words, number)
        ):
            return True
        return UNTIMED in preferences and is_in_duration(text, number)

    def _from_words(self, quote: str) -> Any:
        """None if no conversion gives a valid value."""
        for each in self._of_words:
            value = self.listed.named(quote) if each == NAME else OF_WORDS[each](quote)
            if value is not None and (
                self._takes_any_text or self._validity.holder(self._shapes, value)
            ):
                return value
        return None
