"""Numbers in digits or words, and the roles that they may play in dates and times."""

import re
from fractions import Fraction
from typing import Final, TypeAlias

from tokentrie.values.lattice import Lattice
from tokentrie.values.lexicon import Roles
from tokentrie.values.tokens import MOST_DIGITS, Exact

Found: TypeAlias = tuple[Exact, int] | None
"""A value, and the token at which it stops."""

OPENERS: Final = frozenset(
    {"numeral", "one", "few", "nudge", "part", "fraction", "point", "ordinal"}
)
COUNTED: Final = frozenset({"measure", "currency", "cents", "unit", "piece"})
"""After these a number is a quantity, and no hour or day."""
TAKEN: Final = COUNTED | {"month", "meridiem", "oclock", "daymark"}
"""A number before these belongs to them, and not to the words before it."""

LINKS: Final = ("at", "from", "until", "for", "and", "in", "break", "period")
GRAMMATICAL: Final = (*LINKS, "function")
"""Before these a phrase is complete: it describes no noun."""

_CONNECTIVES: Final = frozenset({"and", "also", "point", "over", "dash", "slash", "colon"})
_GOING_ON: Final = _CONNECTIVES | {"numeral", "part", "fraction", "nth", "ordinal"}
"""Only with one of these can a number go on after its first word."""
_LONGEST: Final = 40  # tokens
_LARGEST: Final = 10**MOST_DIGITS


def is_unspaced(text: Lattice, at: int) -> bool:
    return "\u3000" < text.words[at] < "\ua000"


def scale_at(text: Lattice, at: int) -> int:
    atoms = text.roles[at].get("numeral", ((0,),))[0]
    return max(0, -atoms[0]) if len(atoms) == 1 else 0


def _push(terms: list[tuple[Exact, int]], atom: Exact) -> bool:
    """Adds a numeral to the terms of a number in words. False if it cannot follow them.

    A negative atom is a scale such as "hundred". Each term has a value and its room, which the next
    term must stay under: "twenty" leaves room for 9, and "five" for nothing.
    """
    if atom < 0:
        value: Exact = 0
        room, is_counted = int(-atom), False
        while (
            terms and terms[-1][0] < max(room, 100 * (room in (12, 100))) and terms[-1][1] != room
        ):
            value, is_counted = value + terms.pop()[0], True
        if len(terms) == 1 and terms[0][1] == 0:  # "1500 million"
            value, is_counted = value + terms.pop()[0], True
        value, room = (value if is_counted else 1) * room, room if room != 12 else 1
    else:
        value, room = atom, 1 if atom < 20 or atom % 10 else 100 if atom % 100 == 0 else 10
    if (terms and value >= terms[-1][1]) or value > _LARGEST:
        return False
    terms.append((value, room))
    return True


def _spelled_digits(text: Lattice, at: int) -> tuple[str, int]:
    digits = ""
    while len(digits) < MOST_DIGITS and "figure" not in (roles := text.roles[at]):
        atoms, size = roles.get("numeral") or ((0 if "oh" in roles else -1,), 1)
        if len(atoms) != 1 or atoms[0] not in range(10):
            break
        digits, at = digits + str(atoms[0]), at + size
    return digits, at


def _whole(text: Lattice, start: int) -> Found:
    """Digits or number words, with any scales."""
    roles = text.roles
    in_digits = "figure" in roles[start]
    if is_unspaced(text, start):
        digits, stop = _spelled_digits(text, start)
        if len(digits) > 2 or "0" in digits[:2] != digits[:1]:  # a year, digit by digit
            return int(digits), stop
    terms: list[tuple[Exact, int]] = []
    found: Found = None
    before_and: Found = None
    at, after_zero = start, False
    while at < start + _LONGEST:
        room = terms[-1][1] if terms else 0
        if terms and "and" in roles[at] and not in_digits and not is_unspaced(text, at):
            if joined := text.lexicon.words.get("".join(text.words[at - 1 : at + 2])):
                terms.pop()  # "drei und zwanzig", as dictation writes it
                if _push(terms, joined.get("numeral", _LARGEST + 1)):
                    found = sum(value for value, _ in terms), at + 2
                break
            if room >= (10 if "plus" in roles[at] else 100):
                before_and, at = found, at + 1
        if "numeral" not in roles[at] or (terms and "month" in roles[at] and is_unspaced(text, at)):
            break
        atoms, size = roles[at]["numeral"]
        if terms and atoms == (0,):
            if room < 100 or not is_unspaced(text, at):
                break
            at, after_zero = at + 1, True
            continue
        if "figure" in roles[at]:
            if terms and not (in_digits and atoms[0] < room):
                break
            terms.append((atoms[0], int(at > start)))
        elif not all(_push(terms, atom) for atom in atoms):
            # "between one hundred and two hundred"
            return before_and if before_and and atoms[0] < 0 else found
        at += size
        total = sum(value for value, _ in terms)
        is_short = room >= 100 and 0 < atoms[0] < 10 and is_unspaced(text, at - 2)
        is_short = is_short and not after_zero and text.lexicon.language.startswith("zh")
        if is_short and not text.has(at, ("piece",)):  # 三千五 is 3,500
            total += atoms[0] * (room // 10 - 1)
        found, after_zero = (total, at), False
    return found


def _fraction(text: Lattice, at: int) -> Found:
    """Such as "1/2", "half", "a third" and "three quarters"."""
    roles = text.roles[at]
    if edge := roles.get("fraction") or ("one" in roles and text.roles[at + 1].get("fraction")):
        return Fraction(edge[0]), at + 1 + ("one" in roles)
    count, size = roles.get("integer") or (1, int("one" in roles))
    if "over" in text.roles[at + size] and count and "percent" not in roles:
        top = _whole(text, text.skip(at + size, "over"))
        return top and (Fraction(top[0], count), top[1])
    part = text.roles[at + size].get("part")
    if (
        not part
        or "unit" in text.roles[at + size]
        or not 0 < count < part[0]
        or (not size and part[0] > 4)
    ):
        return None
    return Fraction(count, part[0]), at + size + part[1]


def added_fraction(text: Lattice, at: int) -> Found:
    """Such as "and a half"."""
    after = text.skip(at, "and", "also")
    edge = text.roles[after].get("share")
    is_joined = after > at or text.has(at, ("fraction", "joined")) or is_unspaced(text, at)
    return (edge[0], after + edge[1]) if edge and is_joined else None


def _decimals(text: Lattice, at: int) -> Found:
    at = text.skip(at, "point")
    digits, stop = _spelled_digits(text, at)
    if "figure" in text.roles[at] and text.words[at].isdecimal():
        digits, stop = text.words[at][:MOST_DIGITS], at + 1
    elif not digits.strip("0") and (edge := text.roles[stop].get("integer")) and edge[0] < 1000:
        digits, stop = digits + str(edge[0]), stop + edge[1]  # "virgule vingt-cinq"
    return (Fraction(int(digits), 10 ** len(digits)), stop) if digits else None


def _count(text: Lattice, start: int, whole: Found, share: Found) -> Found:
    roles = text.roles[start]
    if "few" in roles:
        found: Found = Fraction(roles["few"][0]), start + roles["few"][1]
    elif "nudge" in roles and "numeral" in text.roles[start + 1]:
        # "साढ़े तीन" is three and a half, and "सवा सौ" 1.25 hundreds
        atom = text.roles[start + 1]["numeral"][0][0]
        found = max(atom, 1) + Fraction(roles["nudge"][0]), start + 1 + (atom > 0)
    elif share:
        is_rank = "ordinal" in roles and not text.has(text.skip(share[1], "of"), ("unit", "one"))
        found = None if is_rank else share
    elif whole and text.has(whole[1], ("point", "and", "also", "fraction")):
        value, stop = found = whole
        if "point" in text.roles[stop] and (rest := _decimals(text, stop)):
            is_clock = "oclock" in text.roles[stop] and text.roles[rest[1]].get("unit") == (60, 1)
            found = found if is_clock else (value + rest[0], rest[1])  # 7点30分 is half past seven
        elif rest := added_fraction(text, stop):  # "a million and a half"
            size = scale_at(text, stop - 1)
            found = value + rest[0] * (size if size > 10 else 1), rest[1]
    elif whole:
        found = whole
    elif "one" in roles and text.gap(start + 1):
        return 1, start + 1
    elif "point" in roles and not (is_unspaced(text, start) or text.has(start - 1, ("rel", "the"))):
        found = _decimals(text, start)
    else:
        return None
    if found and found is not whole:  # "half a million"
        at = text.skip(found[1], "of", "one")
        if (scale := scale_at(text, at)) > 10:
            return found[0] * scale, at + 1
    return found


def _ordinal(text: Lattice, start: int, value: int, stop: int) -> tuple[int, int] | None:
    if "nth" in text.roles[stop] and not text.gap(stop) and "figure" in text.roles[start]:
        return value, stop + 1 - start
    at = text.skip(stop, "and")
    edge = text.roles[at].get("ordinal")
    if edge and value and value % 100 == 0 and "figure" not in text.roles[start]:
        return value + edge[0], at + edge[1] - start
    return None


def _calendar_roles(text: Lattice, start: int, value: int, stop: int) -> Roles:
    """What an integer may be in a date or a time."""
    edge, after, word = (value, stop - start), text.roles[stop], text.words[start]
    found: Roles = {"integer": edge}
    in_digits = "figure" in text.roles[start]
    if in_digits and not (word.isdecimal() and len(word) in (1, 2, 4)):
        return found
    is_free = after.keys().isdisjoint(TAKEN) and not ("symbol" in after and not text.gap(stop))
    if value < 60 and len(word) != 4 * in_digits:
        if value <= 24 and (
            "hourmark" in after or "oclock" in after or not text.has(stop, COUNTED)
        ):
            found["hour"] = edge
        if is_free or text.has(stop, ("meridiem", "oclock")) or after.get("unit", (0,))[0] == 60:
            found["minute"] = edge
        if after.get("unit", (0,))[0] == 1:
            found["second"] = edge
        if 1 <= value <= 31 and (is_free or "month" in after or "daymark" in after):
            found["day"] = edge
    if 1000 <= value < 2200 and (is_free or "month" in after or "yearmark" in after):
        found["year"] = edge
    elif in_digits and len(word) == 2 and (is_free or "yearmark" in after):
        is_dashed = text.gap(start) == "-" == text.gap(start - 1)
        is_marked = is_dashed or text.words[start - 1] in ("'", "/") or "yearmark" in after
        is_last = text.ends_clause(stop) and (value > 31 or "month" in text.roles[start - 1])
        if is_marked or is_last or (value > 24 and "until" in after):
            found["yy"] = edge
    elif not in_digits and 11 <= value <= 21:  # "nineteen eighty-four", "twenty oh five"
        at = text.skip(stop, "oh")
        rest = text.roles[at].get("integer")
        if rest and rest[0] in (range(10) if at > stop else range(10, 100)):
            found["year"] = 100 * value + rest[0], at + rest[1] - start
    return found


def _numeric_date(text: Lattice, start: int) -> tuple[str, int] | None:
    """Such as "4-22", "05 06 2027" and "3. 5. 2027", which are several tokens."""
    first, mark, second, again, third = text.words[start : start + 5]
    if len(first) == len(mark) == 2 and re.fullmatch(r"\d{4}(19|20)\d\d", first + mark + second):
        return f"{first}/{mark}/{second}", 3
    if not (first.isdecimal() and second.isdecimal() and len(second) < 3 and mark in tuple("-./")):
        return None
    if again == mark and third.isdecimal() and len(third) < 5 and 4 in (len(first), len(third)):
        return f"{first}{mark}{second}{mark}{third}", 5
    is_pair = mark == "-" and len(first) < 3 and not text.gap(start + 1) + text.gap(start + 2)
    if (
        is_pair
        and "day" in text.roles[start + 2]
        and not text.has(text.skip(start + 3, "of"), TAKEN)
    ):
        return f"{first}-{second}", 3
    return None


def add_numbers(text: Lattice, start: int) -> None:
    """Gives a token its roles as a number. Later tokens must have theirs."""
    roles = text.roles[start] = dict(text.roles[start])
    atoms, size = roles.get("numeral", ((), 1))
    is_alone = text.reach.get(start, start + 1) == start + size and "ordinal" not in roles
    if is_alone and _GOING_ON.isdisjoint(text.roles[start + size]) and text.words[start + 1] != ".":
        if len(atoms) == 1 and type(atoms[0]) is int and atoms[0] >= 0:  # most numbers
            roles |= _calendar_roles(text, start, atoms[0], start + size)
            roles["count"] = atoms[0], size
            return
        if not atoms and "one" in roles and text.gap(start + 1):
            roles["count"] = 1, 1
            return
    first = start + ("one" in roles and "numeral" not in roles and scale_at(text, start + 1) > 0)
    whole = _whole(text, first) if "numeral" in text.roles[first] else None
    if whole and "figure" in roles and len(text.words[start]) <= 3:
        whole = _spaced_thousands(text, start, whole)
    if whole and whole[0].denominator == 1:
        roles |= _calendar_roles(text, start, int(whole[0]), whole[1])
        if ordinal := _ordinal(text, start, int(whole[0]), whole[1]):
            roles["ordinal"] = ordinal
        if len(text.words[start]) <= 4 and (date := _numeric_date(text, start)):
            roles["numeric"] = date
        elif "colon" in text.roles[start + 1] and "figure" in roles:  # "7 : 30"
            clock = text.lexicon.look_up("".join(text.words[start : start + 3]))[1].get("clock")
            roles |= {"clock": (clock[0], 3)} if clock else {}
    if share := _fraction(text, start):
        roles["share"] = share[0], share[1] - start
        if share[0].denominator in (2, 4) and "figure" not in roles:
            roles["quarters"] = int(share[0] * 60), share[1] - start
    stop = text.reach.get(start, start + 1)
    if ordinal := roles.get("ordinal"):
        if ordinal[0] <= 31:
            roles["nthday"] = ordinal
        if text.words[start + ordinal[1] - 1] != ".":
            stop = max(stop, start + ordinal[1])
    count = _count(text, start, whole, share)
    # In "twenty first" there is no twenty, but there is in "a twenty second timer".
    if count and (count[1] >= stop or (ordinal and "unit" in text.roles[stop - 1])):
        roles["count"] = count[0], count[1] - start
        stop = count[1]
    else:
        for role in ("integer", "hour", "minute", "day"):
            roles.pop(role, None)
    text.reach[start] = stop


def _spaced_thousands(text: Lattice, start: int, whole: tuple[Exact, int]) -> tuple[Exact, int]:
    """In English "9 450" and "100 200 300" may well be lists, but not "9 000" or "9 450 €"."""
    stop = start + 1
    while stop < start + 8 and text.gap(stop) == " " and text.words[stop - 1].isdigit():
        if len(text.words[stop].replace(",", ".").partition(".")[0]) != 3:
            break
        if "figure" not in text.roles[stop]:
            break
        stop += 1
    if stop == start + 1:
        return whole
    digits = " ".join(text.words[start:stop])
    is_usual = text.lexicon.data["decimal_mark"] == "," or stop == text.size == 2
    is_money = "symbol" in text.roles[stop]
    is_money |= "symbol" in text.roles[start - 1] and not text.has(stop, COUNTED)
    is_long = stop > start + 2 and (len(text.words[start]) < 3 or text.has(stop, COUNTED))
    if is_usual or is_money or is_long or " 0" in digits or "," in digits:
        joined = text.lexicon.look_up(digits)[1]
        if "numeral" in joined:
            return joined["numeral"][0][0], stop
    return whole


def drop_fragments(text: Lattice) -> None:
    """Takes the count from words that run on, as in "five five five" and "a few hundred"."""
    dropped = []
    for start in text.starts:
        roles = text.roles[start]
        if "vague" in roles:
            dropped.append(text.skip(start, "vague"))
        elif "count" in roles:
            stop = start + roles["count"][1]
            after = text.roles[stop]
            if "numeral" in after and "figure" not in after and "one" not in after:
                is_word = "figure" not in text.roles[stop - 1] and "one" not in text.roles[stop - 1]
                if "count" in after and (is_word or scale_at(text, stop)):
                    dropped += [start, stop]
            elif "more" in after:
                dropped += [start, text.skip(stop, "more")]
    for at in dropped:
        if "count" in text.roles[at]:
            text.roles[at] = {
                r: e for r, e in text.roles[at].items() if r not in ("count", "length")
            }
