"""A number with what stands around it: its sign, a suffix such as "k", its currency and cents."""

from fractions import Fraction
from typing import Final

from tokentrie.values.lattice import Lattice, Match, Reading
from tokentrie.values.numbers import (
    COUNTED,
    GRAMMATICAL,
    TAKEN,
    Found,
    added_fraction,
    is_unspaced,
    scale_at,
)
from tokentrie.values.tokens import plain

_NO_SCALES: Final = ("measure", "scale")  # such as "mm" and "mil", unless they count money


def sign_at(text: Lattice, at: int) -> tuple[int, int]:
    roles = text.roles[at]
    if "minus" in roles and "count" not in text.before(at) - {"one"}:
        return -1, text.skip(at, "minus")
    if ("positive" in roles or text.words[at] == "-") and not text.gap(at + 1):
        is_range = not text.gap(at) and text.before(at) & {"figure", "measure", "unit", "dash"}
        if not is_range:
            return (1 if "positive" in roles else -1), at + 1
    return 1, at


def _has_decimals(text: Lattice, at: int) -> bool:
    return text.words[at][-3:-2] in (".", ",") and "figure" in text.roles[at]


def _cents(text: Lattice, stop: int) -> Found:
    at = text.skip(stop, "and", "with", "oh")
    if not (edge := text.roles[at].get("count")) or edge[0] not in range(1, 100):
        return None
    if _has_decimals(text, at):
        return None
    value, end = edge[0], at + edge[1]
    if cents := text.roles[end].get("cents"):
        rest = _cents(text, end + cents[1]) if cents[0] == 10 else None
        if rest:  # 五毛二 counts on in hundredths
            rest = rest[0] / Fraction(1 if "cents" in text.roles[rest[1] - 1] else 10), rest[1]
        more, end = rest or (0, end + cents[1])
        return Fraction(value, cents[0]) + more, end
    if text.has(end, TAKEN) or "and" in text.roles[stop] or "one" in text.roles[at]:
        return None
    if value < 10 and at == stop and text.words[at][0] != "0":
        return (Fraction(value, 10), end) if is_unspaced(text, at - 1) else None
    return Fraction(value, 100), end


def _short_scale(text: Lattice, at: int, is_money: bool) -> int:
    """The factor of a suffix such as "k", or 0. "5m" is as often metres or minutes."""
    word, roles = text.words[at], text.roles[at]
    if "figure" not in text.roles[at - 1]:
        is_sure = word == "k" and "one" not in text.roles[at - 1]
    elif is_money or text.has(at + 1, ("currency", "symbol")):
        is_sure = not (word == "t" and text.gap(at))  # "a $20 t-shirt"
    else:
        is_capital = text.pieces[2 * at + 1].isupper() and not text.gap(at)
        is_sure = (len(word) > 1 or word == "k" or is_capital) and not text.has(at, _NO_SCALES)
    return int(roles["short"][0]) * is_sure


def amount(text: Lattice, start: int) -> Match | None:
    roles = text.roles
    sign, at = sign_at(text, start) if "count" not in roles[start] else (1, start)
    first = start
    if is_money := "symbol" in roles[at]:
        first = at = text.skip(at, "symbol")
        sign, at = sign_at(text, at) if sign > 0 else (sign, at)
    if not (edge := roles[at].get("count")):
        rank = roles[at].get("ordinal") if at == start and "integer" not in roles[at] else None
        return Match(at, at + rank[1], [Reading(rank[0])], is_weak=True) if rank else None
    value, stop = edge[0], at + edge[1]
    choices = text.choices(at, stop)
    if "short" in roles[stop] and (scale := _short_scale(text, stop, is_money)):
        value, stop = value * scale, stop + 1
    quantity, word = (first, stop), text.words[stop]
    is_suffix = is_money and not text.gap(stop) and word.isascii() and word.isalpha()
    if "scale" in roles[stop] or (is_suffix and not text.has(stop, ("currency", "symbol"))):
        return Match(start, stop + 1, [], "one" in roles[start])
    if roles[stop]:
        after = text.skip(stop, "of") if scale_at(text, stop - 1) else stop
        is_next = "figure" in roles[after + 1] and text.gap(after) and not text.gap(after + 1)
        unit = roles[after].get("currency") or (not is_next and roles[after].get("symbol"))
        # In a row such as "2 USD 5.00 USD 10.00", a currency belongs to the price that follows.
        is_price = "symbol" in roles[after] and _has_decimals(text, after + 1)
        if unit and not (is_price and (is_money or not _has_decimals(text, at))):
            is_money, stop = True, after + unit[1]
            if not _has_decimals(text, at) and (rest := _cents(text, stop)):
                value, stop = value + rest[0], rest[1]
                quantity = first, stop
        elif "cents" in roles[stop] and "unit" not in roles[stop] and not is_money:
            if rest := _cents(text, at):
                readings = [Reading(plain(sign * rest[0]), ("whole_units",))]
                readings += [Reading(plain(sign * value), ("cents",))] * (rest[1] <= stop + 2)
                return Match(start, rest[1], readings, parts=(quantity,))
        elif "below" in roles[stop] or "below" in roles[after := text.skip(stop, "measure")]:
            sign, stop = -1, text.skip(after, "below")
            quantity = first, stop
        after = text.skip(stop, "measure")
        half = added_fraction(text, after) if after > quantity[1] else None
        if half and not text.has(half[1], ("one", *COUNTED)):  # "20 degrees and a half"
            value, stop = value + half[0], half[1]
            quantity = first, stop
            if not (text.ends_clause(stop) or text.has(stop, ("of", *GRAMMATICAL))):
                return Match(start, stop, [])
    is_article = stop == start + 1 and ("one" in roles[start] or text.words[start] == "一")
    is_date = "fraction" in roles[start] and int(text.words[start].partition("/")[2] or 0) > 10
    is_code = not is_money and text.gap(start) in ("", "-") and text.words[start - 1].isalpha()
    is_weak = is_article or is_date or (is_code and not is_unspaced(text, start - 1))
    readings = [Reading(plain(sign * value), choices)]
    if is_money and sign > 0 and _is_debit(text, start, stop):
        readings = [
            Reading(plain(each * value), (*choices, name))
            for each, name in ((1, "positive"), (-1, "negative"))
        ]
    return Match(start, stop, readings, is_weak, parts=(quantity,))


def _is_debit(text: Lattice, start: int, stop: int) -> bool:
    """Accounts write a negative amount as "($40)" or "$40-"."""
    if text.words[stop] == "-":
        return not text.gap(stop) and not text.has(stop + 1, ("count", "symbol"))
    return text.words[start - 1] + text.words[stop] == "()"


def share_scale(text: Lattice, first: Match, second: Match) -> None:
    """In "2 to 3 million" the 2 is two million."""
    start, stop = second.parts[0] if second.parts else (0, 0)
    roles = text.roles[stop - 1]
    scale = scale_at(text, stop - 1) or ("short" in roles and roles["short"][0])
    if not (first.readings and second.readings):
        return
    value, choices = first.readings[0]
    if scale >= 1000 and stop > start + 1 and 0 < value * scale < second.readings[0].value:
        first.readings.insert(0, Reading(plain(Fraction(str(value)) * scale), (*choices, "range")))
