"""Finding and reading expressions, in one language or several."""

import datetime
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from tokentrie.checks import check_now
from tokentrie.errors import InputError
from tokentrie.values.finder import Finder
from tokentrie.values.lattice import Lattice, Reading
from tokentrie.values.lexicon import Lexicon

Kind: TypeAlias = Literal["number", "duration", "date", "time", "datetime"]
Language: TypeAlias = str | Lexicon | Sequence[str | Lexicon]

KINDS: Final[tuple[Kind, ...]] = ("number", "duration", "date", "time", "datetime")
_START: Final = operator.attrgetter("start")
_LONGEST_READ: Final = 400  # characters
_FILLERS: Final = {
    "number": ("percent",),
    "duration": ("for", "about", "the", "one"),
    "date": ("on", "the", "of", "period", "later"),
    "time": ("at", "the", "about", "today", "on", "in"),
    "datetime": ("at", "on", "the", "about", "of", "in", "comma", "period", "iso"),
}
"""The roles of the words that may stand around an expression and leave its value as it is."""


class Expression(NamedTuple):
    kind: Kind
    start: int
    stop: int
    """`text[start:stop]` are its words."""
    readings: tuple[Reading, ...]
    """The language's default comes first. Empty only where `find` was asked for the unreadable."""
    is_weak: bool
    """The words may as well be something else, as a bare "7" for a time or "a" for a number."""
    is_relative: bool
    """The value depends on `now`."""
    parts: tuple[tuple[int, int], ...]
    """A number's span without its currency; a datetime's date and time; or else the whole span."""

    @property
    def value(self) -> Any:
        """The default reading's, or NaN if there is none."""
        return self.readings[0].value if self.readings else math.nan


def _lexicons(language: Language) -> list[Lexicon]:
    if isinstance(language, (list, tuple)) and language:
        return [*map(Lexicon.of, language)]
    return [Lexicon.of(language)]  # type: ignore[arg-type]  # it refuses what is no tag


def _check(name: str, text: object, kinds: Iterable[object], now: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"{name} must be a string, not {type(text).__name__}")
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r:.40}")
    check_now(now)


def _expressions(finder: Finder, kinds: Iterable[Kind]) -> list[Expression]:
    found, span = [], finder.text.span
    for kind in kinds:
        for match in finder.find(kind):
            whole = span(match.start, match.stop)
            parts = tuple([span(*part) for part in match.parts]) or (whole,)
            readings = tuple(match.readings)
            found.append(
                Expression(kind, *whole, readings, match.is_weak, match.is_relative, parts)
            )
    return found


def _merged(found: list[Expression]) -> list[Expression]:
    """Merges several passes. Equal spans pool their readings, and a longer span wins."""
    pooled: dict[tuple[Kind, int, int], Expression] = {}
    for each in found:
        first = pooled.setdefault(each[:3], each)
        if not first.readings or (each.readings and first.is_weak and not each.is_weak):
            first, each = each, first
        known = {reading.value for reading in first.readings}
        more = tuple(reading for reading in each.readings if reading.value not in known)
        pooled[each[:3]] = first._replace(readings=first.readings + more)
    kept, reach = [], dict.fromkeys(KINDS, 0)
    for each in sorted(pooled.values(), key=lambda each: (each.start, -each.stop)):
        if each.stop > reach[each.kind] or len(each.parts) > 1:
            kept.append(each)
            reach[each.kind] = max(each.stop, reach[each.kind])
    return kept


def find(
    text: str,
    kinds: Kind | Iterable[Kind] = KINDS,
    language: Language = "en",
    now: datetime.datetime | None = None,
    *,
    unreadable: bool = False,
) -> list[Expression]:
    """Every complete expression of these kinds, in the order of the text.

    A piece of an expression is never returned for it, nor a piece of one that cannot be read.
    With several languages, the first one's readings come first. With `unreadable`, words such as
    "February 30" are listed too, with no readings.
    """
    kinds = (kinds,) if isinstance(kinds, str) or not isinstance(kinds, Iterable) else tuple(kinds)
    _check("text", text, kinds, now)
    found, passes = [], 0
    for lexicon in _lexicons(language):
        lattice = Lattice(text, lexicon)
        both = (
            [lattice, Lattice(text, lexicon, other_mark=True)] if lattice.has_rival else [lattice]
        )
        for each in both if lattice.known else ():
            found += _expressions(Finder(each, now), kinds)
            passes += 1
    found = _merged(found) if passes > 1 else sorted(found, key=_START)
    return found if unreadable else [each for each in found if each.readings]


def _only_fillers(text: Lattice, start: int, stop: int, roles: Sequence[str]) -> bool:
    while start < stop:
        sizes = [text.roles[start][role][1] for role in roles if role in text.roles[start]]
        if not (size := max((size for size in sizes if start + size <= stop), default=0)):
            return False
        start += size
    return True


def read(
    words: str, kind: Kind, *, language: Language = "en", now: datetime.datetime | None = None
) -> Any:
    """Reads words as one number, duration, date or time.

    What the words leave open is settled by the language's custom, then as the future, and then as
    the morning.

    Args:
        words: The expression alone, of at most 400 characters. `find` searches a whole text.
        kind: "number", "duration", "date", "time" or "datetime".
        language: A tag such as "de" or "en-GB", or a list of tags that are tried in turn.
        now: What "tomorrow" counts from. The default is the device's clock.

    Returns:
        An `int` or `float`, a `timedelta`, a `date`, a `time` or a `datetime`. None unless every
        word was understood.

    Raises:
        InputError: The kind or the language is unknown, or an argument has the wrong type.

    >>> import datetime
    >>> read("an hour and a half", "duration")
    datetime.timedelta(seconds=5400)
    >>> read("übermorgen", "date", language="de", now=datetime.datetime(2027, 1, 2))
    datetime.date(2027, 1, 4)
    >>> read("a few", "number") is None
    True
    """
    _check("words", words, (kind,), now)
    lexicons = _lexicons(language)
    for lexicon in lexicons if len(words) <= _LONGEST_READ else ():
        text = Lattice(words.strip(), lexicon)
        size = text.size - (text.words[text.size - 1] in (".", "\u3002"))
        for match in Finder(text, now).find(kind):
            parts = (
                match.parts if kind == "datetime" and match.parts else [(match.start, match.stop)]
            )
            ends = [0, *(end for part in parts for end in part), size]
            gaps = zip(ends[::2], ends[1::2], strict=True)
            if match.readings and all(_only_fillers(text, *gap, _FILLERS[kind]) for gap in gaps):
                return match.readings[0].value
    return None


def is_number_word(word: str, language: Language = "en") -> bool:
    """Whether a single word is digits or a number's name. The English "a" is neither."""
    for lexicon in _lexicons(language):
        roles = (lexicon.seen.get(word) or lexicon.look_up(word))[1]
        if "numeral" in roles or "ordinal" in roles or "part" in roles or "few" in roles:
            return True
    return False
