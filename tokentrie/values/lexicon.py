"""A language's words and the roles that each may play in an expression."""

from __future__ import annotations

import re
import unicodedata
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from tokentrie.checks import check_language
from tokentrie.errors import InputError
from tokentrie.values.tokens import MOST_DIGITS, fold, read_digits

if TYPE_CHECKING:
    from tokentrie.cache import DiskCache

Roles: TypeAlias = dict[str, tuple[Any, int]]
"""For each role that the words from some token on can play: its value, and its count of tokens."""

FORMAT: Final = 1
UNKNOWN: Final = "und"
"""The language of which only digits and signs are read."""
MAIN_LANGUAGES: Final = ("en", "de", "fr", "es", "it", "pt", "nl", "zh")
DAY: Final = 86400
SECONDS: Final = {
    **{"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY},
    **{"year": 365 * DAY, "decade": 3650 * DAY},
}
MARKS: Final = {".": "decimal_point", ",": "decimal_comma"}

_KEPT_TOKENS: Final = 1 << 14
_LONGEST_WORD: Final = 120
_loaded: Final[dict[str, Lexicon]] = {}


def _exact(numeral: Any) -> Any:
    """JSON stores a half as 0.5."""
    return Fraction(1, 2) if numeral == 0.5 else numeral


class Lexicon:
    """`data` is plain JSON, and `Lexicon(data)` makes the same lexicon without loading CLDR."""

    def __init__(self, data: dict[str, Any]) -> None:
        match data:
            case {
                "format": int(version),
                "language": str(language),
                "decimal_mark": "." | ",",
                "date_order": "day_first" | "month_first" | "year_first",
                "words": dict(words),
            } if version == FORMAT:
                self.data, self.language, self.words = data, language, words
            case _:
                raise InputError("the lexicon is damaged, or was made by another version")
        self.seen: dict[str, tuple[str, Roles]] = {}

    @staticmethod
    def of(language: str | Lexicon, cache: DiskCache | None = None) -> Lexicon:
        """The lexicon for a tag such as "de" or "en-GB", from memory, the disk cache or CLDR."""
        if isinstance(language, Lexicon):
            return language
        if isinstance(language, str) and language in _loaded:
            return _loaded[language]
        check_language(language)
        from tokentrie.cache import DiskCache, content_key, default_cache_dir

        def build() -> dict[str, Any]:
            from tokentrie.values import cldr

            return cldr.build(tag)

        tag, cache = language.replace("_", "-"), cache or DiskCache(default_cache_dir())
        data = cache.remember(content_key("lexicon", tag), build)
        return _loaded.setdefault(language, Lexicon(data))

    def look_up(self, token: str) -> tuple[str, Roles]:
        """The folded token and its roles. The answer is kept in `seen`, and must not be changed."""
        if len(token) > _LONGEST_WORD:
            return "", {}
        word = fold(token)
        roles = dict(self.words.get(word, ()))
        if word[-1:].isdecimal():
            roles |= self._figure(word, is_vulgar=not token[-1].isdecimal())
        elif "numeral" in roles:
            roles["numeral"] = (_exact(roles["numeral"]),)
        elif token in "\n;":
            roles["stop"] = True
        elif len(token) == 1 and unicodedata.category(token) == "Sc" and "cents" not in roles:
            roles["symbol"] = True
        elif not roles.keys() - {"+"} and (atoms := self._compound(word)):
            roles["numeral"] = atoms
        if len(self.seen) >= _KEPT_TOKENS:
            self.seen.clear()
        entry = self.seen[token] = word, {role: (value, 1) for role, value in roles.items()}
        return entry

    def _compound(self, word: str, depth: int = 0) -> tuple[Any, ...]:
        """The numerals that a word such as "zweihundertelf" is made of, each as long as can be."""
        for size in range(min(len(word), 24), 0, -1) if depth < 12 else ():
            roles = self.words.get(word[:size], ())
            if "numeral" in roles:
                atom = _exact(roles["numeral"])
                if size == len(word):
                    return (atom,)
                if rest := self._compound(word[size:], depth + 1):
                    return (atom, *rest)
            elif depth and "and" in roles and size > 1:
                return self._compound(word[size:], depth + 1)
        return ()

    def _figure(self, word: str, is_vulgar: bool) -> dict[str, Any]:
        if len(word) > MOST_DIGITS or (is_vulgar and "/" not in word):
            return {"figure": None}
        roles: dict[str, Any] = {"figure": None}
        found = read_digits(word)
        if marks := sorted(found, key=lambda mark: mark != self.data["decimal_mark"]):
            roles["numeral"] = (found[marks[0]],)
            if "." in word or "," in word:
                roles["figure"] = MARKS[marks[0]]
            if len({*found.values()}) > 1:
                roles["rival"] = (found[marks[1]], MARKS[marks[1]])
        if match := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?", word):
            roles["clock"] = tuple(map(int, match.groups("0")))
        elif match := re.fullmatch(r"([01]?\d|2[0-3])\.?([0-5]\d)", word):
            roles["loose"] = (int(match[1]), int(match[2]), 0)
        if re.fullmatch(r"\d{1,4}([-./])\d\d?(?:\1\d{1,4})?", word) and not is_vulgar:
            roles["numeric"] = word
        match = re.fullmatch(r"([1-9]\d?)/([1-9]\d?)", word)
        if match and int(match[1]) < int(match[2]):
            roles["fraction"] = Fraction(int(match[1]), int(match[2]))
        return roles
