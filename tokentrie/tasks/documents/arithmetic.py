"""How a document's amounts compare with one another, and which of them add up."""

import bisect
import collections
import itertools
from collections.abc import Sequence
from typing import Final, NamedTuple

_NEAR: Final = 6  # amounts on each side. A footer's prices leave the ranks among these alone.
_MOST_TERMS: Final = 1000
_ROUNDING: Final = 5  # hundredths


class Figure(NamedTuple):
    hundredths: int
    line: int
    is_amount: bool
    """Whether it has decimals or a currency."""


class Standing(NamedTuple):
    """Of a figure. Each is a small number, and 0 where it does not apply."""

    rank: int
    near_rank: int
    times: int
    repeat: int
    """Whether it is the first, and whether the last, of equal amounts."""
    sums: int
    """Whether it is the sum of two before it, and whether of the lines above."""
    difference: int
    """Whether it is what is paid, less the change."""
    rounded: int
    term: int
    """Whether its line is one of several that add up, or the only one, to an amount below."""
    product: int
    """Whether it is the result, or else which factor, of a product within a line or two."""


def _column_sums(amounts: Sequence[Figure]) -> tuple[set[int], dict[int, int]]:
    """The lines whose last amount is the sum of those just above, and the lines that they sum."""
    column = [*{each.line: each.hundredths for each in amounts}.items()]
    totals, terms, starts, running = set(), dict[int, int](), dict[int, int](), 0
    for at, (line, size) in enumerate(column):
        first = starts.get(running - size, at)
        if size > 0 and 0 < at - first <= _MOST_TERMS:
            totals |= {line} if at - first > 1 else set()
            for own, _ in column[first:at]:
                terms.setdefault(own, 1 + (at - first > 1))
        starts[running] = at
        running += size
    return totals, terms


def _products(figures: Sequence[Figure]) -> dict[int, int]:
    roles: dict[int, int] = {}
    for at, (size, line, is_amount) in enumerate(figures):
        near = [i for i in range(max(at - 4, 0), at) if figures[i].line >= line - 1]
        for count, price in itertools.permutations(near if is_amount and size else (), 2):
            is_product = figures[count].hundredths * figures[price].hundredths == 100 * size
            if is_product and figures[price].is_amount >= figures[count].is_amount:
                roles |= {count: 2, price: 3, at: 1}
    return roles


def standings(figures: Sequence[Figure]) -> list[Standing]:
    amounts = [each for each in figures if each.is_amount]
    sizes = [each.hundredths for each in amounts]
    counts, seen = collections.Counter(sizes), collections.Counter[int]()
    order, (totals, terms), products = sorted(counts), _column_sums(amounts), _products(figures)
    sums, differences, rounded = set(), set(), set()
    for at, size in enumerate(sizes):
        before, after = sizes[max(at - _NEAR, 0) : at], sizes[at + 1 : at + 1 + _NEAR]
        if any(a and b and a + b == size for a, b in itertools.combinations(before, 2)):
            sums.add(size)
        if any(b and a - b == size for a, b in itertools.pairwise(after)):
            differences.add(size)
        if not size % _ROUNDING and any(0 < abs(each - size) < _ROUNDING < size for each in before):
            rounded.add(size)
    found, at = [], 0
    for index, (size, line, is_amount) in enumerate(figures):
        term, product = terms.get(line, 0), products.get(index, 0)
        if not is_amount:
            found.append(Standing(0, 0, 0, 0, 0, 0, 0, term, product))
            continue
        near = {*sizes[max(at - _NEAR, 0) : at + 1 + _NEAR]}
        seen[size] += 1
        at += 1
        found.append(
            Standing(
                1 + min(len(order) - bisect.bisect(order, size), 4),
                1 + min(sum(each > size for each in near), 4),
                min(counts[size], 4),
                1 + (seen[size] == 1) + 2 * (seen[size] == counts[size]),
                1 + (size in sums) + 2 * (line in totals),
                1 + (size in differences),
                1 + (size in rounded),
                term,
                product,
            )
        )
    return found
