"""Which fields of a constraint take a date, a time or a duration, and how each is written."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Iterator
from typing import Any, Final, NamedTuple
from weakref import WeakKeyDictionary

from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.schema import shapes
from tokentrie.constraints.schema.language import Reading
from tokentrie.constraints.schema.relations import Relations
from tokentrie.values.lexicon import SECONDS

DATE: Final = "%Y-%m-%d"
TIME: Final = "%H:%M:%S"
_FORMATS: Final = {
    **{"date": DATE, "time": f"{TIME}%z", "time-local": TIME, "duration": "P"},
    **{"date-time": f"{DATE}T{TIME}%z", "date-time-local": f"{DATE}T{TIME}"},
}
_NAMED: Final = {
    **dict.fromkeys(("date", "dates", "birthday", "birthdate", "dob", "deadline"), DATE),
    **dict.fromkeys(("datetime", "timestamp"), _FORMATS["date-time-local"]),
}
"""A `time` with no format is best left in the user's words."""
_USUAL: Final = (
    *("%H:%M", "%I:%M %p", f"{DATE} %H:%M", f"{DATE}T%H:%M", f"{DATE} {TIME}", "%d.%m.%Y"),
    *_FORMATS.values(),
)
"""Layouts to try against a pattern. None has slashes, which leave the day's place open."""
_NO_TIMES: Final = ("2027", "word", "Two words", "1.2.3", "20-27")  # a loose pattern takes one
_TOLD: Final = re.compile(
    r"(?i)^(?:the )?(?:\w+ )?(date and time|date|time(?= of| at| when|\.?$))\b"
)
_PICTURE: Final = re.compile(
    r"(?i)(?<!\w)(?:yyyy|mm|dd|hh)(?:[-/.: T]?(?:yyyy|mm|dd|hh|ss))+(?: ?am/pm)?(?!\w)"
)
_CODES: Final = {
    **{"yyyy": "%Y", "dd": "%d", "hh:mm": "%H:%M", "hhmm": "%H%M", "mm": "%m", "ss": "%S"},
    "am/pm": "%p",
}
_SAMPLE: Final = datetime.datetime(2027, 11, 23, 10, 30, tzinfo=datetime.UTC)
_UNITS: Final = {"milliseconds": 0.001} | {f"{u}s": s for u, s in SECONDS.items() if u != "decade"}
_SHORT: Final = {
    **{"ms": "milliseconds", "millis": "milliseconds", "sec": "seconds", "secs": "seconds"},
    **{"mins": "minutes", "hrs": "hours"},
}
_UNIT: Final = re.compile(rf"(?i)(?:\bin|\bnumber of|\bhow many|\(|^) ?({'|'.join(_UNITS)})\b")
_PAST: Final = re.compile(
    r"(?i)\b(?:birth\w*|born|dob|since|histor\w+|past|paid|issued|purchased?|occurred|received)\b"
)
_known: Final[WeakKeyDictionary[Reading, dict[str, list[TimeField]]]] = WeakKeyDictionary()


class TimeField(NamedTuple):
    layout: str = ""
    """For `strftime`, or "P" for a duration of ISO 8601."""
    units: tuple[str, ...] = ()
    """Of a duration in numbers. Several, largest first, if sibling fields share one duration."""
    is_past: bool = False
    is_free: bool = False
    """Whether it is a string that takes any text."""

    @property
    def kind(self) -> str:
        if self.units or self.layout == "P":
            return "duration"
        return "date" * ("%d" in self.layout) + "time" * ("%M" in self.layout)

    def write(self, value: Any) -> str:
        """Empty if the field has no good way to say it."""
        if self.kind == "duration":
            return _in_units(value, self.units) if self.units else _iso_duration(value)
        if "%z" in self.layout and not value.tzinfo:
            value = value.astimezone()  # Python takes a naive time to be the device's
        zone = re.sub(r"(?=\d\d$)", ":", value.strftime("%z")).replace("+00:00", "Z")
        layout = self.layout.replace("%z", zone).replace("%p", "AP"[value.hour > 11] + "M")
        return str(value.strftime(layout.replace("%Y", f"{value.year:04}")))


def _in_units(length: datetime.timedelta, units: tuple[str, ...]) -> str:
    rest, sizes, parts = length.total_seconds(), _UNITS, []
    if units[-1] in ("months", "years"):  # a year is twelve months, whatever their days
        sizes = {**_UNITS, "years": 12 * _UNITS["months"]}
        is_months = rest % _UNITS["years"] and not rest % _UNITS["months"]
        years, rest = (0, rest) if is_months else divmod(rest, _UNITS["years"])
        rest += years * sizes["years"]
    for unit in units:
        count, rest = (rest / sizes[unit], 0) if unit == units[-1] else divmod(rest, sizes[unit])
        parts.append(f"{count:.12g} {unit}")
    return " ".join(parts) if round(count, 2) == round(count, 9) else ""


def _iso_duration(length: datetime.timedelta) -> str:
    minutes, seconds = divmod(length.seconds, 60)
    clock = f"{minutes // 60}H{minutes % 60}M{seconds}S"
    clock = re.sub(r"^(?:0[HM])+|(?:(?<!\d)0[MS])+$", "", clock) if length.seconds else ""
    written = f"{length.days}D" * bool(length.days) + f"T{clock}" * bool(clock)
    return f"P{written}" if written and not length.microseconds else ""


def time_fields(constraint: Constraint) -> list[TimeField]:
    schemas = [(constraint.source, "")] if isinstance(constraint.source, Reading) else []
    if tools := constraint.tools:
        schemas += [
            (each, tools.named[name].description) for name, each in tools.parameters.items()
        ]
    fields: list[TimeField] = []
    for schema, purpose in schemas:
        if purpose not in (known := _known.setdefault(schema, {})):
            known[purpose] = sorted({*_of_schema(schema.shape, purpose)})
        fields += known[purpose]
    return [*dict.fromkeys(fields)]


def _of_schema(root: shapes.Shape, purpose: str) -> Iterator[TimeField]:
    """`purpose` is a tool's description, which is where a function's docstring gives formats."""
    named = _NAMED | {TimeField(layout).kind: layout for layout in _pictured(purpose)}
    yield from _of_members({"": root}, named)
    for shape in shapes.reachable(root):
        if isinstance(shape, shapes.Object):
            others = {f"{at}": value for at, (_, value) in enumerate(shape.unlisted())}
            yield from _of_members(others | dict(shape.written_fields()), named)


def _of_members(members: dict[str, shapes.Shape], named: dict[str, str]) -> Iterator[TimeField]:
    durations: dict[tuple[str, ...], set[str]] = {}
    for name, member in members.items():
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]
        words = [_SHORT.get(word, word) for word in words]
        about = " ".join(member.descriptions) if isinstance(member, shapes.Described) else ""
        for leaf in _scalars(member):
            if isinstance(leaf, shapes.String) and (layout := _layout(leaf, words, about, named)):
                is_past = bool(_PAST.search(" ".join([*words, about])))
                yield TimeField(layout, is_past=is_past, is_free=leaf.has_only_lengths)
            elif _is_count(leaf, words) and "per" not in (*words, *about.split()):
                said = [word for word in words if word in _UNITS] or _UNIT.findall(about)
                if len(units := {unit.lower() for unit in said}) == 1:
                    stem = tuple(word for word in words if word not in _UNITS)
                    durations.setdefault(stem, set()).update(units)
    for units in durations.values():
        yield TimeField(units=tuple(unit for unit in reversed(_UNITS) if unit in units))
    if members.keys() >= {"hour", "minute"}:
        yield TimeField("%H:%M")


def _scalars(shape: shapes.Shape) -> Iterator[shapes.Shape]:
    """Its leaves, and a list's items, which go by the list's name."""
    for leaf in shapes.leaves(shape):
        items = [*leaf.prefix, leaf.rest] if isinstance(leaf, shapes.Array) else [leaf]
        yield from (scalar for item in items for scalar in shapes.leaves(item))


def _is_count(leaf: shapes.Shape, words: list[str]) -> bool:
    """Whether it may hold a number of units. A string named `opening_hours` does not."""
    if isinstance(leaf, shapes.String):
        return not leaf.is_quote and not {"duration", "seconds", "minutes"}.isdisjoint(words)
    if isinstance(leaf, shapes.Constants):
        return any(type(value) in (int, float) for value in leaf.values.values())
    return isinstance(leaf, shapes.Number)


def _layout(string: shapes.String, words: list[str], about: str, named: dict[str, str]) -> str:
    if string.is_quote or string.formats:
        return "" if string.is_quote else _FORMATS.get(string.formats[0], "")
    names = ["".join(words[-2:]), *words[-1:], *words[:1] * (words[1:2] == ["of"])]
    names += [name.lower().replace(" and ", "") for name in _TOLD.findall(about)]
    layouts = [*_pictured(about), *(named[name] for name in names if name in named)]
    fits = functools.partial(Relations().matches, string)
    if string.patterns and not any(map(fits, _NO_TIMES)):
        layouts += _USUAL
    fields = (field for field in map(TimeField, layouts) if field.layout != "P")
    return next((field.layout for field in fields if fits(field.write(_SAMPLE))), "")


def _pictured(description: str) -> Iterator[str]:
    """The layouts that a description spells out, such as "YYYY-MM-DD"."""
    for picture in _PICTURE.findall(description):
        layout = re.sub("(?i)" + "|".join(_CODES), lambda code: _CODES[code[0].lower()], picture)
        if TimeField(layout).kind:
            yield layout.replace("%H", "%I") if "%p" in layout else layout
