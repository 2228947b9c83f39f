"""Tells the model what a text's words stand for: `Note: "next Friday" is 2019-03-08.`

A small model copies well and cannot count. It also believes a note, so a doubtful one is left out.
Notes follow the text, since one in the middle ends a string that the model copies.
"""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Final

from tokentrie import values
from tokentrie.cache import DiskCache
from tokentrie.checks import parse_now
from tokentrie.interrupts import checkpoint
from tokentrie.messages import Message
from tokentrie.options import Settings
from tokentrie.prompting.time_fields import DATE, TIME, TimeField

if TYPE_CHECKING:
    from tokentrie.values import Expression

_HEADING: Final = "Note:"
_LONGEST_TEXT: Final = 20_000  # characters
_MOST_NOTES: Final = 32  # after one text
_LONGEST_LINK: Final = 8  # characters, as of " a las "
_RECENT_TEXTS: Final = 4  # from which the language is guessed
_RECENT_DAYS: Final = 45  # within which a day that has passed is meant, and not next year's
_YEAR: Final = re.compile(r"(?<![\d$€£.,#])(?:19|20)\d\d(?![.,]?\d)")
_START: Final = re.compile(r"^(?:PT|\d{3}(?=\d-))")  # of the values that look like no other text


class Notes:
    """For one request. A text's notes depend on no later text, so that a prefix stays shared."""

    def __init__(
        self, fields: Sequence[TimeField], settings: Settings, disk: DiskCache | None
    ) -> None:
        self._fields, self._settings, self._disk = fields, settings, disk
        kinds = {field.kind for field in fields}
        self._kinds: list[Any] = sorted(kinds | {"date", "time"} if "datetime" in kinds else kinds)
        self._texts: list[str] = []
        self._waiting: list[str] = []
        self._signs: set[str] = set()
        self._has_date = False
        # A letter, or a system message that gives the date, does not count from the device's clock.
        self._is_dated = bool(_YEAR.search(settings.system or ""))

    @property
    def barred(self) -> list[str]:
        """Texts that a free string may not write, since they would be copied from a note."""
        said, is_free = "\n".join(self._texts), any(field.is_free for field in self._fields)
        signs = self._signs & {_HEADING} if is_free else self._signs
        return [sign for sign in signs if sign.lstrip('"') not in said]

    def added(self, message: Message) -> Message:
        """The assistant's notes wait for the user's turn, or it would learn to write them."""
        text, now = message["content"], message.get("now")
        if message["role"] not in ("user", "assistant"):
            self._is_dated |= bool(_YEAR.search(text))
        elif len(text) <= _LONGEST_TEXT:
            now = now if isinstance(now, datetime.datetime) else parse_now(now)
            self._waiting += self._of_text(text, now or self._settings.now)
        if message["role"] != "user" or not self._waiting:
            return message
        notes, self._waiting = [*dict.fromkeys(self._waiting)][-_MOST_NOTES:], []
        return message | {"content": f"{text}\n\n{_HEADING} {' '.join(notes)}"}

    def _of_text(self, text: str, given: datetime.datetime | None) -> Iterator[str]:
        checkpoint()
        self._texts.append(text)
        now = (given or datetime.datetime.now()).replace(microsecond=0)
        language, found = self._find(text, now)
        self._has_date |= any(each.kind == "date" for each in found)
        self._is_dated |= any(each.kind == "date" and not each.is_relative for each in found)
        for each, fields in self._wanted(found):
            lacks_now = each.is_relative and self._is_dated and not given
            orders = {choice for reading in each.readings for choice in reading.choices}
            is_open = language == "en" and orders >= {"day_first", "month_first"}
            if lacks_now or (is_open and not self._settings.language):
                continue
            span, written = text[each.start : each.stop], []
            with contextlib.suppress(OverflowError, ValueError, OSError):  # at the calendar's ends
                for field in fields:
                    meant = _meant(text, each, language, now, is_past=field.is_past)
                    written.append(" or ".join(map(field.write, meant)))
            if new := [*dict.fromkeys(w for w in written if w.removesuffix("s") not in span)]:
                self._signs |= {_HEADING, *(f'"{s}' for w in new for s in _START.findall(w))}
                yield f'"{_words(text, each)}" is {", ".join(new)}.'

    def _find(self, text: str, now: datetime.datetime) -> tuple[str, list[Expression]]:
        """A short text may be in several languages. The one that reads the most of it wins."""
        from tokentrie.values.languages import likely_languages

        given, found = self._settings.language, {}
        for tag in [given] if given else likely_languages(self._texts[-_RECENT_TEXTS:]):
            every = values.find(text, self._kinds, values.Lexicon.of(tag, self._disk), now)
            found[tag] = [each for each in every if not each.is_weak]
        best = max(found, key=lambda tag: len({at for e in found[tag] for at in range(*e[1:3])}))
        return best, found[best]

    def _wanted(self, found: list[Expression]) -> Iterator[tuple[Expression, list[TimeField]]]:
        """A field for a datetime is shown the date or the time alone if the other is not sure."""
        whole = [each for each in found if each.kind == "datetime" and self._is_sure(each)]
        parts = [range(*part) for each in whole for part in each.parts]
        for each in found:
            fields = [field for field in self._fields if field.kind == each.kind]
            if not fields and not any(each.start in part for part in parts):
                fields = [TimeField(DATE if each.kind == "date" else TIME)]
            if each.kind != "datetime" or each in whole:
                yield each, fields

    def _is_sure(self, moment: Expression) -> bool:
        """A time alone belongs to a day that was named before, if any was."""
        choices = moment.readings[0].choices
        if len(moment.parts) > 1:
            return "morning" not in choices
        return not (self._has_date and "future" in choices)


def _words(text: str, expression: Expression) -> str:
    """Without what stands between a date and a time that are far apart."""
    parts = expression.parts
    if parts[-1][0] - parts[0][1] <= _LONGEST_LINK:
        parts = ((parts[0][0], max(stop for _, stop in parts)),)
    return " ".join(word for start, stop in parts for word in text[start:stop].split())


def _meant(
    text: str, expression: Expression, language: str, now: datetime.datetime, *, is_past: bool
) -> list[Any]:
    """The likeliest reading, and the other half of the day if that is open."""
    from tokentrie.values.languages import tells_of_past

    if expression.kind == "duration":
        return [expression.value]
    readings = [(_moment(value, now), {*choices}) for value, choices in expression.readings]
    first, choices = readings[0]
    past = next((each for each in readings if each[1] ^ choices == {"past", "future"}), None)
    if past and "future" in choices:
        lacks_year = (first - past[0]).days in range(365, 3000)
        if lacks_year and {*_YEAR.findall(text)} - {str(first.year)}:
            return []  # it may be that of the text
        is_recent = lacks_year and (now - past[0]).days < _RECENT_DAYS
        if is_past or is_recent or tells_of_past(text, expression.start, language):
            first, choices = past
    later = [value for value, own in readings if own ^ choices == {"morning", "evening"}]
    digits = {0, *map(int, re.findall(r"\d+", text[expression.start : expression.stop]))}
    # Left to itself, the model tells the half of the day of "8:15" better.
    return [] if later and digits >= {first.hour, first.minute} else [first, *later]


def _moment(value: datetime.date | datetime.time, now: datetime.datetime) -> datetime.datetime:
    if isinstance(value, datetime.datetime):
        return value
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(now, value, now.tzinfo)
    return datetime.datetime.combine(value, now.timetz())
