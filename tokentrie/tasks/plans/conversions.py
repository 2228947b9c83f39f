"""The ways in which words, or the value of an expression, are written in an answer.

Saved tasks name conversions, so a name must keep its meaning.
"""

import datetime
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Final, TypeAlias

from tokentrie.json_data import iso_duration
from tokentrie.values.tokens import plain

Conversion: TypeAlias = str
"""A key of `OF_WORDS`, or a kind of expression and its form, as in "duration 60" (minutes)."""

NAME: Final = "name"
"""The conversion from words to the constant that they name."""
_CASES: Final = ("verbatim", "lower", "upper", "title")
OF_WORDS: Final[dict[Conversion, Callable[[str], str | None]]] = {
    "verbatim": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda text: re.sub(r"(?<![\w'])\w", lambda letter: letter[0].upper(), text),
    "digits": lambda text: (
        re.sub(r"[^\d+]", "", text) if re.fullmatch(r"[+(\d][\d ()./-]*\d", text) else None
    ),
}
_SPACINGS: Final[dict[str, Callable[[str], str]]] = {
    "spaced": lambda text: " ".join(text.split()),
    "commas": lambda text: ", ".join(
        " ".join(line.split()).removesuffix(",") for line in text.splitlines() if line.strip()
    ),
    "lines": lambda text: "\n".join(
        " ".join(line.split()) for line in text.splitlines() if line.strip()
    ),
    "unspaced": lambda text: "".join(text.split()),
}


def _respacing(case: Callable[[str], str | None], spacing: str) -> Callable[[str], str | None]:
    return lambda text: case(_SPACINGS[spacing](text))


OF_WORDS.update(
    {f"{case} {each}": _respacing(OF_WORDS[case], each) for each in _SPACINGS for case in _CASES}
)
COPIES: Final = tuple(each for each in OF_WORDS if each != "digits")
KINDS: Final = ("datetime", "date", "time", "duration", "number")
"""Where two overlap, the earlier one is the whole expression."""

_UNITS: Final = ("1", "60", "3600", "86400", "604800", "1/1000")  # in seconds
_NUMERAL: Final = re.compile(r"[-+]?[0-9]{1,99}(?:\.([0-9]{1,9}))?")
_ZONE: Final = r"(Z|[+-]\d\d:\d\d)?"
_CLOCK: Final = r"\d\d:\d\d(:\d\d)?"
_LOCAL_DATES: Final = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d")


def kind_of(conversion: Conversion) -> str | None:
    """The kind of expression that it writes. None if it takes words."""
    kind, _, form = conversion.partition(" ")
    return kind if form and kind in KINDS else None


def flattened(conversion: Conversion) -> Conversion:
    """The same conversion, but with any white space written as one space."""
    return f"{conversion} spaced" if conversion in _CASES else conversion


def is_known(conversion: Conversion) -> bool:
    return conversion == NAME or conversion in OF_WORDS or bool(kind_of(conversion))


def written(conversion: Conversion, value: Any) -> Any:
    """The value of an expression, as an answer holds it."""
    kind, _, form = conversion.partition(" ")
    if kind == "duration" and form == "iso":
        return iso_duration(value)
    if kind not in ("number", "duration"):
        return _moment(value, form)
    if form.startswith("{"):
        return form.format(value) if form == "{}" else f"{value:.{int(form[3:-2])}f}"
    size = Fraction(str(value.total_seconds() if kind == "duration" else value))
    return plain(size / Fraction(form))


def is_numeral(value: object) -> bool:
    return isinstance(value, str) and bool(_NUMERAL.fullmatch(value))


def gives(conversion: Conversion, value: Any, wanted: Any) -> bool:
    """Whether an expression's value is written so. "12.5" is "12.50"."""
    own = written(conversion, value)
    if conversion == "number {}" and is_numeral(own) and is_numeral(wanted):
        return Fraction(own) == Fraction(wanted)
    return bool(own == wanted)


def _moment(value: Any, form: str) -> str:
    """A zone in the form is for a clock that has none. "%z" takes the device's, and "%Z" is UTC."""
    form, zone, _ = [*re.split(r"(%[zZ]|Z|[+-]\d\d:\d\d)$", form), "", ""][:3]
    if zone.startswith("%"):
        value = value.astimezone(datetime.UTC if zone == "%Z" else value.tzinfo)
    if zone and getattr(value, "tzinfo", None):
        offset = f"{value:%z}"
        is_named = zone in ("Z", "%Z") and offset == "+0000"
        zone = "Z" if is_named else f"{offset[:3]}:{offset[3:5]}"
    text = value.strftime(form.replace("%Y", f"{getattr(value, 'year', 0):04}"))
    return str(text + zone)


def moment_forms(value: str) -> list[Conversion]:
    """The conversions that could give a string that looks like a date, a time or a duration."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return ["date %Y-%m-%d"]
    if match := re.fullmatch(_CLOCK + _ZONE, value):
        return [f"time %H:%M{':%S' * bool(match[1])}{match[2] or ''}"]
    if match := re.fullmatch(rf"\d{{4}}-\d\d-\d\d([T ])({_CLOCK}){_ZONE}", value):
        between, clock, seconds, zone = match.groups("")
        form = f"%Y-%m-%d{between}%H:%M{':%S' * bool(seconds)}"
        zones = [zone, "%z", "%Z"] if zone else [""]
        # Examples may give a day that has no time a usual one.
        return [
            *(f"datetime {form}{each}" for each in zones),
            f"date %Y-%m-%d{between}{clock}{zone}",
        ]
    if re.fullmatch(r"P(?=.)(\d+D)?(T[\d.HMS]+)?", value):
        return ["duration iso"]
    return []


def fitting(value: object) -> list[Conversion]:
    """The conversions that could give this value, the safest first."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return [*(f"duration {unit}" for unit in _UNITS), "number 1", "number 1/100", "number 100"]
    if not isinstance(value, str):
        return []
    found = [*moment_forms(value), *COPIES]
    if match := _NUMERAL.fullmatch(value):
        found += [*([f"number {{:.{len(match[1])}f}}"] if match[1] else []), "number {}", "digits"]
    elif re.fullmatch(r"\d{2,4}([-./])\d\d\1\d{2,4}", value):
        found += [f"date {form}" for form in _LOCAL_DATES]
    elif re.fullmatch(r"\d\d:\d\d [AP]M", value):
        found.append("time %I:%M %p")
    return found
