"""A new value keeps what it does not say from the one that it replaces.

After "seven pm", "eight" is in the evening, and after "five minutes", "ten" is minutes too.
"""

import contextlib
import datetime
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Final

from tokentrie.tasks.encoder.utterance import Found, Utterance
from tokentrie.tasks.plans.conversions import Conversion, kind_of, written
from tokentrie.values.lexicon import SECONDS

_UNITS: Final = tuple(SECONDS[unit] for unit in ("day", "hour", "minute", "second"))
_MOST_TIMES: Final = 12
"""A duration grows at most this many times. After "one hour", "thirty" is therefore minutes."""


def amendments(text: Utterance, conversion: Conversion, old: Any) -> Iterator[tuple[Found, Any]]:
    """Each expression that gives only part of a value, with the value as `old` completes it."""
    kind, form = kind_of(conversion), conversion.partition(" ")[2]
    with contextlib.suppress(ValueError, TypeError, OverflowError):  # an old value of another form
        if kind == "duration" and not _strong(text, "duration"):
            for found in _strong(text, "number"):
                seconds = _seconds(found.expression.value, old, Fraction(form))
                yield found, written(conversion, datetime.timedelta(seconds=seconds))
        elif kind == "time" and old:
            for found in text.expressions("time"):
                yield found, written(conversion, _nearest(found, datetime.time.fromisoformat(old)))
        elif kind == "datetime" and old:
            moment, days = datetime.datetime.fromisoformat(old), _strong(text, "date")
            times = _strong(text, "time") or ([] if days else text.expressions("time"))
            for found in [] if days and times else days or times:
                day = found.expression.value if days else moment.date()
                time = moment.time() if days else _nearest(found, moment.time())
                amended = datetime.datetime.combine(day, time, moment.tzinfo)
                yield found, written(conversion, amended)


def _strong(text: Utterance, kind: str) -> list[Found]:
    return [each for each in text.expressions(kind) if not each.is_weak]


def _seconds(number: float, old: Any, unit: Fraction) -> float:
    if not old:
        if unit < 60:  # people seldom mean a field's seconds
            raise ValueError
        return float(number * unit)
    before = old * unit
    fitting = (
        each for each in _UNITS if not before % each and number * each <= _MOST_TIMES * before
    )
    return number * next(fitting, 1)


def _nearest(found: Found, old: datetime.time) -> Any:
    times = (each.value for each in found.expression.readings)
    return min(times, key=lambda each: abs((each.hour - old.hour + 12) % 24 - 12))
