"""Finds the values of an enum among a text's words, however they are cased or inflected."""

import functools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, TypeAlias

from tokentrie._trie import Trie
from tokentrie.interrupts import checkpoint
from tokentrie.values.tokens import fold

AMBIGUOUS: Final = object()
"""Stands for the value where the words fit several names equally well."""

EXACT, INFLECTED, MISHEARD = range(3)
"""How loosely a word matches. The name with the lowest sum wins."""

Aliases: TypeAlias = Mapping[str, Sequence[str]]
Variant: TypeAlias = tuple[int, str, int]
"""A way to read a text from some word on: where it stops, its letters, and how loose it is."""

_LONGEST: Final = 32  # words and marks of a name
_APOSTROPHES: Final = ("'", "\u2019", "\u02bc", "`")
_POSSESSIVE: Final = re.compile(rf"[{''.join(_APOSTROPHES)}]s\b", re.IGNORECASE)
_IN_LAW: Final = re.compile(r"(?:- )?in (?:- )?laws?\b", re.IGNORECASE)


@functools.lru_cache(1 << 14)
def letters(text: str) -> str:
    """Only its letters and digits, in lower case and without accents."""
    return re.sub(r"[\W_]+", "", fold(text))


@functools.lru_cache(1 << 14)
def name_key(text: str) -> str:
    """Equal for "living_room" and "Living rooms", but not for "one" and "on"."""
    singular = letters(text).removesuffix("s")
    return singular if singular == "one" else singular.removesuffix("e") or letters(text)


def parted(name: str) -> str:
    """With spaces between the words of "findBus"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def digest(words: Iterable[str]) -> str:
    """A hash of some words. A task stores these, since its file may not hold the examples' text."""
    return _digest(tuple(words))


@functools.lru_cache(1 << 12)
def _digest(words: tuple[str, ...]) -> str:
    return f"{zlib.crc32(' '.join(map(name_key, words)).encode()):08x}"


@functools.lru_cache(1 << 12)
def _forms(word: str) -> tuple[tuple[str, int], ...]:
    """A word's letters, and those of its singular or plural, each with its looseness."""
    own = letters(word)
    others = (own[:-1], own.removesuffix("es")) if own.endswith("s") else (f"{own}s", f"{own}es")
    return (own, EXACT), *((each, INFLECTED) for each in {*others} - {own} if len(own) > 2)


def _squeezed(text: str) -> str:
    return re.sub(r"[\s_]+", "", text)


class Names:
    """A trie of names by their letters, so that a search costs the same however many there are."""

    def __init__(self, values: Iterable[Any], aliases: Aliases | None = None) -> None:
        named = [(each, each) for each in values if isinstance(each, str)]
        if aliases:
            taken = {letters(each) for each, _ in named}
            others = ((alias, each) for each, _ in named for alias in aliases.get(each, ()))
            named += [(alias, each) for alias, each in others if letters(alias) not in taken]
        self.spellings = [spelling for spelling, _ in named]
        by_key: dict[str, list[tuple[str, str]]] = {}
        for spelling, value in named:
            for key in {letters(spelling), letters(_POSSESSIVE.sub("", spelling))} - {""}:
                by_key.setdefault(key, []).append((spelling, value))
        self._named = [*by_key.values()]
        self._trie = Trie([key.encode(errors="surrogatepass") for key in by_key])

    @staticmethod
    def words_of(name: str) -> list[str]:
        return [*filter(None, map(letters, re.split(r"[\W_]+", _POSSESSIVE.sub("", name))))]

    def may_begin(self, start: str) -> bool:
        return self._after(0, start) > 0

    def _after(self, node: int, key: str) -> int:
        for symbol in key.encode(errors="surrogatepass"):
            if (node := self._trie.child(node, symbol)) < 0:
                break
        return node

    def find(
        self,
        words: Sequence[str],
        first: int,
        last: int,
        variants: Callable[[int], Iterable[Variant]] = lambda at: (),
    ) -> dict[tuple[int, int], Any]:
        """The value for each span of `words[first:last]` that is a name. The longest name wins.

        `variants` gives other ways to read the words from a position on, such as misheard ones.
        """
        found, at = {}, first
        while at < last:
            checkpoint()
            stop = at + 1
            if letters(words[at]) and (ends := [*self._ends(words, at, last, variants)]):
                stop, value = self._best(words, at, ends)
                if rest := _IN_LAW.match(" ".join(words[stop : min(stop + 4, last)])):
                    stop, value = stop + len(rest[0].split()), AMBIGUOUS  # another person
                found[at, stop] = value
            at = stop
        return found

    def _ends(
        self,
        words: Sequence[str],
        start: int,
        last: int,
        variants: Callable[[int], Iterable[Variant]],
    ) -> Iterator[tuple[int, int, int]]:
        """For each name that begins at a word: its stop, its looseness and its number."""
        paths = [(start, 0, EXACT)]
        for at, node, looseness in paths:
            if at >= last or at - start > _LONGEST:
                continue
            word = words[at]
            if word in _APOSTROPHES and at + 1 < last and letters(words[at + 1]) == "s":
                steps = [(at + 2, "", EXACT), (at + 2, "s", INFLECTED)]
            else:
                steps = [(at + 1, *form) for form in _forms(word)] + [*variants(at)]
            for stop, key, own in steps:
                if stop <= last and (end := self._after(node, key)) >= 0:
                    paths.append((stop, end, looseness + own))
                    if (key or stop > at + 1) and (number := self._trie.value(end)) >= 0:
                        yield stop, looseness + own, number

    def _best(
        self, words: Sequence[str], start: int, ends: Sequence[tuple[int, int, int]]
    ) -> tuple[int, Any]:
        """The stop and the value of the longest name, and of the closest among equally long."""
        # "Anna, Maria and Bob" has no Anna Maria.
        fitting: list[tuple[int, int, str, Any]] = [
            (-stop, looseness, spelling, value)
            for stop, looseness, number in ends
            for spelling, value in self._named[number]
            if "," in spelling or "," not in words[start:stop]
        ] or [(-stop, 0, "", AMBIGUOUS) for stop, _, _ in ends]
        rank = min(each[:2] for each in fitting)
        tied = {spelling: value for *own, spelling, value in fitting if tuple(own) == rank}
        values = {value for *own, _, value in fitting if tuple(own) == rank}
        # Accents, case and signs tell apart names that have the same letters.
        for case in (str, str.casefold) if len(values) > 1 and len(tied) > 1 else ():
            said = case(_squeezed("".join(words[start : 4 - rank[0]])))
            sizes = {s: len(own) for s in tied if said.startswith(own := case(_squeezed(s)))}
            if longest := {tied[s] for s in sizes if sizes[s] == max(sizes.values())}:
                values = longest
                break
        return -rank[0], values.pop() if len(values) == 1 else AMBIGUOUS
