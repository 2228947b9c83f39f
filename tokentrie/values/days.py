"""The days that a date's frame can mean."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Callable
from typing import Final, TypeVar

from tokentrie.values.durations import Length, seconds_of
from tokentrie.values.grammar import Frame
from tokentrie.values.lattice import Lattice, Match, Reading
from tokentrie.values.lexicon import DAY, SECONDS
from tokentrie.values.numbers import GRAMMATICAL, LINKS, is_unspaced

Date = datetime.date
When = TypeVar("When", bound=Date)

_YEARS_AHEAD: Final = 20  # up to which a year of two digits is taken to be to come
_NEAR_DAYS: Final = range(-31, 93)  # in which to look for "Friday the 13th"
_MONTHS: Final = {SECONDS["month"]: 1, SECONDS["year"]: 12, SECONDS["decade"]: 120}


def _date(year: int, month: int, day: int) -> Date | None:
    try:
        return Date(year, month, day)
    except ValueError:
        return None


def _month(today: Date, offset: int) -> tuple[int, int]:
    year, month = divmod(12 * today.year + today.month - 1 + offset, 12)
    return year, month + 1


def shifted(when: When, length: Length, sign: int) -> When:
    """Whole months go by the calendar, so that a month after 31 January is the end of February."""
    whole = {u: int(n) for u, n in length.items() if u in _MONTHS and (n * _MONTHS[u]) % 1 == 0}
    year, month = _month(when, sign * int(sum(length[unit] * _MONTHS[unit] for unit in whole)))
    day = next((day for day in range(when.day, 28, -1) if _date(year, month, day)), None)
    when = when.replace(year, month, day or min(when.day, 28))
    rest = seconds_of({unit: count for unit, count in length.items() if unit not in whole})
    return when + sign * datetime.timedelta(seconds=float(rest))


def direction(frame: Frame) -> int:
    return -1 if frame.keys() & {"ago", "earlier", "before"} else 1


def _nearest(today: Date, day_at: Callable[[int], Date | None], reach: int) -> list[Reading]:
    """The first day on each side of today. `day_at` gives that of so many years or months on."""
    readings = []
    for step, tense in ((1, "future"), (-1, "past")):
        for offset in range(0, step * reach, step):
            if (day := day_at(offset)) == today:
                return [Reading(today)]
            if day and (day > today) == (step > 0):
                readings.append(Reading(day, (tense,)))
                break
    return readings


def _in_month(year: int, month: int, frame: Frame) -> Date | None:
    day = frame.get("day") or frame.get("nthday")
    if "rank" not in frame:
        return _date(year, month, day or 0)
    days = [each for number in range(1, 32) if (each := _date(year, month, number))]
    days = [each for each in days if frame.get("weekday") in (None, each.weekday())]
    return days[frame["rank"]] if -len(days) <= frame["rank"] < len(days) else None


def _offset(frame: Frame, name: str) -> int | None:
    """How many weeks, months or years from this one."""
    if f"{name}unit" in frame:
        return int(frame.get("rel") or frame.get("post") or "coming" in frame)
    return frame.get(f"{name}s")


def _calendar(frame: Frame, today: Date) -> list[Reading]:
    month, months, years = frame.get("month"), _offset(frame, "month"), _offset(frame, "year")
    year = frame.get("year", None if years is None else today.year + years)
    if months is not None:
        its_year, month = _month(today, months)
        year = year or its_year
    if month is None and year is not None:
        return []  # unless it ends a range, as in "May 3 to 7, 2028"
    if month is None:
        weekday = frame.get("weekday")

        def day_at(offset: int) -> Date | None:
            day = _in_month(*_month(today, offset), frame)
            return day if day and weekday in (None, day.weekday()) else None

        readings = _nearest(today, day_at, 4)
        if weekday is not None:  # few months have such a day, so the nearer one is meant
            readings.sort(key=lambda reading: abs(reading.value - today))
        return readings
    if "yy" in frame:
        past = today.year - (today.year - frame["yy"]) % 100
        both: list[tuple[int, tuple[str, ...]]]
        both = [(past, ("past",)), (past + 100, ("future",))] if past < today.year else [(past, ())]
        both = both[::-1] if past + 100 <= today.year + _YEARS_AHEAD else both
        return [Reading(day, c) for each, c in both if (day := _in_month(each, month, frame))]
    if year is not None:
        return [Reading(day)] if (day := _in_month(year, month, frame)) else []
    # Leap days can be eight years apart.
    return _nearest(today, lambda offset: _in_month(today.year + offset, month, frame), 9)


def _parts(frame: Frame) -> list[str]:
    return re.split("[-./]", frame["numeric"])


def _numeric(frame: Frame, today: Date, usual: str) -> list[Reading]:
    parts = _parts(frame)
    orders = {"day_first": "dmy", "month_first": "mdy", "year_first": "ymd"}
    if len(parts) == 2:
        del orders["year_first"]
        usual = "month_first" if usual == "year_first" else usual
    elif usual != "year_first" and len(parts[0]) < 4 and int(parts[0]) <= 31:
        del orders["year_first"]
    found: dict[Date, Reading] = {}
    for order in sorted(orders, key=lambda each: each != usual):
        named = dict(zip(orders[order], parts, strict=False))
        if len(named["d"]) > 2 or len(named["m"]) > 2 or len(named.get("y", "00")) not in (2, 4):
            continue
        fields = {"day": int(named["d"]), "month": int(named["m"])}
        if "y" in named:
            fields["year" if len(named["y"]) == 4 else "yy"] = int(named["y"])
        is_open = len(parts[0]) < 4 and fields["day"] != fields["month"]
        for day, choices in _calendar(fields, today):
            found.setdefault(day, Reading(day, (order,) * is_open + choices))
    return list(found.values())


def _weekday(frame: Frame, today: Date, by_week: bool) -> list[Reading]:
    """`by_week` is for languages in which the day's name holds the word for a week."""
    ahead = frame["weekday"] - today.weekday()

    def day(offset: int, *choices: str) -> Reading:
        return Reading(today + datetime.timedelta(offset), choices)

    if (weeks := _offset(frame, "week")) is not None:
        return [day(ahead + 7 * weeks)]
    if "length" in frame and frame.keys() & {"in", "later", "ago", "earlier"}:
        return [day(ahead)]  # "Monday in two weeks" counts from this week's
    if "coming" in frame:
        return [day(ahead % 7 or 7)]
    if (weeks := frame.get("rel", frame.get("post"))) is None:
        return [day(ahead % 7, "future"), day(ahead % 7 - 7, "past")] if ahead else [day(0)]
    nearest = {0: ahead % 7, 1: ahead % 7 or 7, -1: ahead % 7 - 7}.get(weeks)
    if by_week or nearest is None or nearest == ahead + 7 * weeks:
        return [day(ahead + 7 * weeks)]
    return [day(ahead + 7 * weeks, "by_week"), day(nearest, "nearest")][:: 1 if weeks else -1]


def _is_weak(text: Lattice, start: int, stop: int, frame: Frame) -> bool:
    """Whether the words are as likely to be something else."""
    keys, first = frame.keys() - {"the"}, text.skip(start, "the")
    if keys == {"weekday"}:
        return "abbreviated" in text.roles[first] or "every" in text.before(start)
    if keys == {"nthday"}:  # "the 3rd, please", but not "the 3rd floor"
        is_named, is_on = "the" in frame, "on" in text.before(start)
        is_digits = "figure" in text.roles[first]
        is_last = text.ends_clause(stop) or text.has(stop, GRAMMATICAL)
        return not (is_last and (is_on or (is_named and is_digits)))
    if keys == {"numeric"}:
        parts = _parts(frame)
        if len(parts) == 3:  # "1.2.10" may be a version
            return "." in frame["numeric"] and len(frame["numeric"]) < 8
        is_ratio = max(map(int, parts)) <= 12 or frame["numeric"] == "24/7"
        return "/" not in frame["numeric"] or (is_ratio and "on" not in text.before(start))
    if keys == {"day", "month"} and text.pieces[2 * stop - 1] == "may":  # "these 2 may fail"
        is_led = not text.before(start).isdisjoint(("on", "from", "until", "for"))
        return not (is_led or text.ends_clause(stop) or text.has(stop, LINKS))
    if keys == {"day", "dayunit"}:  # "no dia 5", but not "day 5 of the diet"
        return "the" not in frame and "on" not in text.before(start)
    return keys == {"day"} or ("dayunit" in keys and keys <= {"dayunit", "rel", "post"})


def _is_cut(text: Lattice, start: int, stop: int, frame: Frame) -> bool:
    """Whether the words around belong to the date in a way that no rule knows."""
    before = text.before(start)
    if "lunar" in before or "yearmark" in before:
        return True
    if before & {"after", "before"} and text.before(text.opening[start]) & {"weekday", "dayunit"}:
        return True
    if "weekunit" in text.roles[stop] and frame.keys() & {"today", "weekday"}:
        return True  # "tomorrow week"
    if [*frame] == ["day", "month"] and (day := text.roles[stop].get("day")):
        return text.has(stop + day[1], ("at", "for"))  # "for 4 June 5 at 7"
    if text.has(stop, ("after", "before")) and frame.keys() & {"weekday", "relday"}:
        anchor = text.skip(stop, "after", "before", "the")
        return "the" in frame or text.has(anchor, ("rel", "month", "nthday"))
    if frame.keys() & {"day", "nthday"} and "year" not in frame:
        last = text.roles[stop - 1]
        is_spelled = "numeral" in last and "count" not in text.roles[text.opening.get(stop, stop)]
        has_year = "month" in frame and len(text.words[stop]) == 4 and text.words[stop].isdigit()
        return (has_year and text.ends_clause(stop + 1)) or (is_spelled and "month" not in frame)
    return False


def _is_no_date(text: Lattice, start: int, stop: int, frame: Frame) -> bool:
    """For frames that the rules allow but the sense does not. A shorter one may still serve."""
    if length := frame.get("length"):
        is_weeks = set(length) == {SECONDS["week"]}
        if frame.keys() & {"from", "on"} and not frame.keys() & {"in", "later", "ago"}:
            # In "for 3 days from Monday" the date is Monday.
            is_anchored = is_weeks or ("from" in frame and "today" in frame)
            is_dated = not frame.keys().isdisjoint(("day", "nthday", "numeric"))
            return not is_anchored or (is_dated and "for" in text.before(start))
        return min(length) < DAY or (seconds_of(length) % DAY != 0 and max(length) not in _MONTHS)
    if frame.keys() in (
        {"day", "months"},
        {"day", "rel", "monthunit"},
        {"day", "monthunit", "post"},
    ):
        return "for" in text.before(start)  # "a table for 4 next month"
    if "weekday" in frame and "numeric" in frame and frame["numeric"].count("-") == 1:
        return True  # "Friday 9-5"
    if "nth" in frame:  # the dot of "15.1."
        return text.words[stop - 1] != "." or str(frame["numeric"]).count(".") != 1
    if "today" in frame and frame.keys() & {"day", "nthday", "numeric"}:
        return "month" not in frame
    if "dash" in frame and "month" in frame:  # "3 - March 5" and "March 3-2020"
        return any(text.words[at] == "-" and text.gap(at) for at in range(start, stop))
    return False


def resolve(text: Lattice, start: int, stop: int, frame: Frame, today: Date) -> Match | None:
    if _is_no_date(text, start, stop, frame):
        return None
    frame = dict(frame)
    if "relday" in frame:
        frame["rel"], frame["weekday"] = frame.pop("relday")
    keys, readings = frame.keys(), []
    has_day = "day" in frame or "nthday" in frame
    has_month = "month" in frame or _offset(frame, "month") is not None
    order = [key for key in frame if key != "piece"]  # roles stand in a frame as in the text
    if not has_month and order[-2:] in (["nthday", "weekday"], ["day", "weekday"]):
        return Match(start, stop, [])  # "the first Monday" of no month
    if ("nthday", "weekday") in itertools.pairwise(order):
        if order[-1] != "weekday" or "piece" in frame:  # but not "May 1st Monday"
            frame["rank"] = frame["nthday"] - 1
    elif has_month and not has_day and keys & {"weekday", "dayunit"}:
        ranks = [roles["rel"][0] for roles in text.roles[start:stop] if "rel" in roles]
        if ranks[:1] != [-1]:
            return Match(start, stop, [])
        if len(ranks) == 1:  # "last" tells the day, and not also the month
            frame.pop("rel", None)
        frame["rank"], has_day = -1, True
    with contextlib.suppress(OverflowError, ValueError):  # past the year 9999
        if "numeric" in frame:
            readings = _numeric(frame, today, text.lexicon.data["date_order"])
        elif has_day:
            readings = _calendar(frame, today)
        elif "weekday" in frame:
            readings = _weekday(frame, today, is_unspaced(text, start))
        elif "today" in frame or keys - {"the"} in ({"rel", "dayunit"}, {"post", "dayunit"}):
            offset = frame["today"] if "today" in frame else _offset(frame, "day") or 0
            readings = [Reading(today + datetime.timedelta(offset))]
        elif "length" in frame:
            readings = [Reading(today)]
        is_shifted = "length" in frame or keys & {"after", "before"}
        if is_shifted:
            found, readings, length = readings, [], frame.get("length", {DAY: 1})
            readings = [Reading(shifted(d, length, direction(frame)), c) for d, c in found]
            if keys & {"from", "on"} and "for" in text.before(start):  # or a stay that starts then
                readings = [Reading(d, (*c, "shifted")) for d, c in readings]
                readings += [Reading(d, (*c, "start")) for d, c in found[:1]]
    if "weekday" in frame and has_day and not has_month:
        readings = [each for each in readings if (each.value - today).days in _NEAR_DAYS]
        if not readings and "day" in frame and keys.isdisjoint(("the", "daymark")):
            return None  # "Monday 7" is an hour, unless a 7th near today is a Monday
    is_weak = _is_weak(text, start, stop, frame)
    if _is_cut(text, start, stop, frame):
        readings = []
    is_dated = keys & {"year", "yy"} or ("numeric" in frame and len(_parts(frame)) == 3)
    return Match(start, stop, readings, is_weak, not is_dated, frame)


def follow_weekday(first: Match, second: Match) -> None:
    """In "Friday to Thursday" the end follows the start, unless something is being moved."""
    if second.frame.keys() == {"weekday"} and "weekday" in first.frame and first.readings:
        start, own = first.readings[0].value, second.readings[:1]
        if own and own[0].value <= start < Date.max - datetime.timedelta(7):
            end = start + datetime.timedelta((own[0].value - start).days % 7 or 7)
            second.readings = [Reading(end, ("after",)), Reading(own[0].value, ("own",))]


def feasts(text: Lattice) -> list[Match]:
    """Such as "on Christmas Eve", which names a day that is not known here."""
    spans = ((at, text.skip(at, "feast")) for at in text.starts if "feast" in text.roles[at])
    return [
        Match(start, stop, [])
        for start, stop in spans
        if text.before(start) & {"on", "for", "rel", "from", "until", "at"}
        and (text.ends_clause(stop) or text.has(stop, GRAMMATICAL))
    ]


def share_month(first: Match, second: Match) -> None:
    """In "3 to 7 May" and "May 3 to 7", the bare day takes the other's month and year."""
    for bare, full, step in ((first, second, -1), (second, first, 1)):
        day, keys = bare.frame.get("day") or bare.frame.get("nthday"), bare.frame.keys()
        is_full = "month" in full.frame or _offset(full.frame, "month") is not None
        if day and is_full and step > 0 and "year" in keys and "month" not in keys:
            start = full.readings and _in_month(
                bare.frame["year"], full.readings[0].value.month, full.frame
            )
            full.readings, full.is_relative = [Reading(start)] if start else [], False
        elif not day or not is_full or keys & {"year", "yy", "years", "months", "monthunit"}:
            continue
        if "month" in keys and step < 0 and full.is_relative:
            continue  # the end follows the start
        readings = []
        for end, choices in full.readings:
            months = (
                [(end.year + n, bare.frame["month"]) for n in (0, step)] if "month" in keys else []
            )
            days = (_date(y, m, day) for y, m in months or (_month(end, n) for n in (0, step)))
            found = next((d for d in days if d and (d - end).days * step >= 0), None)
            readings += [Reading(found, choices)] if found else []
        bare.readings, bare.is_weak, bare.is_relative = readings, False, full.is_relative
        return
