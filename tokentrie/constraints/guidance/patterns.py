"""Rewrites regular expressions, as JavaScript and Python write them, for llguidance's engine.

That engine matches whole texts and has no anchors or lookaheads, but it can intersect and negate.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

MAX_PATTERN_LENGTH: Final = 100_000
MAX_GROUP_DEPTH: Final = 50
MAX_OPERATORS: Final = 2_000
"""Groups and repeats: llguidance takes quadratic time over a run of optional parts."""

_ESCAPE: Final = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|[pPux]\{[^{}]*\}|[pP]\w|x\w\w|u\w{4}|U\w{8}|0\d*|.)"
)
_CLASS_ITEM: Final = re.compile(rf"{_ESCAPE}|\[:\^?[a-z]+:\]|.", re.S)
_TOKEN: Final = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]|\[\^\]"
    r"|\(\?(?:P?<\w+>|<?[=!]|[a-zA-Z-]*[:)])|(?:[*+?]|\{(?:\d++,?\d*+|,\d+)\})[?+]?|.",
    re.S,
)
_SHORTHANDS: Final = {
    "d": "[0-9]",
    "D": "[^0-9]",
    "w": "[0-9A-Za-z_]",
    "W": "[^0-9A-Za-z_]",
    "S": r"[^\s\x{feff}]",
}
_STARTS: Final = ("^", r"\A")
_ENDS: Final = ("$", r"\Z", r"\z")
_LOOKAHEADS: Final = ("(?=", "(?!")
_ANY_CHARACTER: Final = r"[\x00-\x{10ffff}]"


@dataclass(slots=True)
class _Group:
    opening: str
    branches: list[list["_Item"]]
    anchored: bool = False


_Item: TypeAlias = str | _Group


def terminal(pattern: str, *, search: bool, spelled: Callable[[str], str] = str) -> str:
    """The pattern as the body of a terminal in llguidance's Lark syntax.

    With `search`, as in JSON Schema, the pattern may match anywhere unless it is anchored.
    `spelled` rewrites each literal and class, for a text that does not hold them as they are.
    """
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ConstraintError(f"the pattern is over {MAX_PATTERN_LENGTH} characters long")
    if re.search(r"[\ud800-\udfff]", pattern):
        raise ConstraintError("the pattern holds a lone surrogate")
    root = _parse(pattern)
    if _fixed_length(root) > MAX_PATTERN_LENGTH:
        raise ConstraintError(f"the pattern's repeats ask for over {MAX_PATTERN_LENGTH} characters")
    anything = spelled(_ANY_CHARACTER) + "*"
    padding = before = anything if search else ""
    lookaheads = []
    items = root.branches[0]
    while len(root.branches) == 1 and items:
        item = items[0]
        if item in _STARTS:
            before = ""
        elif isinstance(item, _Group) and item.opening in _LOOKAHEADS and not before:
            body = _write(_Group(root.opening, item.branches), "", anything, spelled)
            lookaheads.append(f"/{body}/" if item.opening == "(?=" else f"~/{body}/")
        else:
            break
        del items[0]
    return " & ".join([f"/{_write(root, before, padding, spelled)}/", *lookaheads])


def _fixed_length(group: _Group) -> int:
    """A bound on the text that can be forced in one go, all of which llguidance would write out."""
    totals = []
    for items in group.branches:
        lengths = [0]
        for item in items:
            if isinstance(item, _Group):
                lengths.append(_fixed_length(item))
            elif not _is_repeat(item):
                lengths.append(1)
            elif count := re.match(r"\{(\d{1,18})", item):
                lengths[-1] *= max(1, int(count[1]))
        totals.append(sum(lengths))
    return max(totals)


def _parse(pattern: str) -> _Group:
    flags = re.match(r"\(\?([a-zA-Z]+)\)", pattern)
    open_groups = [_Group(f"(?{flags[1]}:" if flags else "(?:", [[]])]
    operators = 0
    for found in _TOKEN.finditer(pattern, flags.end() if flags else 0):
        token = found[0]
        operators += token == ")" or _is_repeat(token)
        if operators > MAX_OPERATORS:
            raise ConstraintError(f"the pattern has over {MAX_OPERATORS} groups and repeats")
        group = open_groups[-1]
        if token == "|":
            group.branches.append([])
        elif token[0] == "(":
            named = token == "(" or (token[-1] == ">")
            open_groups.append(_Group("(?:" if named else token, [[]]))
            group.branches[-1].append(open_groups[-1])
            if len(open_groups) > MAX_GROUP_DEPTH:
                raise ConstraintError(f"groups are nested over {MAX_GROUP_DEPTH} deep")
        elif token == ")" and len(open_groups) > 1:
            open_groups[-2].anchored |= open_groups.pop().anchored
        elif token in ("[", ")", "\\"):
            raise ConstraintError(f"the pattern has an unmatched {token}")
        else:
            group.anchored |= token in _STARTS or token in _ENDS
            group.branches[-1].append(token)
    if len(open_groups) > 1:
        raise ConstraintError("the pattern has an unmatched ( or a flag that is not at its start")
    return open_groups[0]


def _write(
    group: _Group,
    before: str | None,
    after: str | None,
    spelled: Callable[[str], str],
    dot_all: bool = False,
) -> str:
    """`before` and `after` pad each branch that has no anchor there; None where none may stand."""
    if not re.fullmatch(r"\(\?[isu-]*:", group.opening):
        raise ConstraintError(
            f"{group.opening} is not supported here: lookaheads work at the very start of a "
            "pattern only, lookbehinds not at all, and the flags are i and s"
        )
    if "s" in group.opening:
        dot_all = "s" not in group.opening.partition("-")[2]
    branches = []
    for items in group.branches:
        left, right = before, after
        if left is not None and items and items[0] in _STARTS:
            left, items = "", items[1:]
        if right is not None and items and items[-1] in _ENDS:
            right, items = "", items[:-1]
        written = []
        for index, item in enumerate(items):
            checkpoint()
            if isinstance(item, str):
                written.append(_repeat(item) if _is_repeat(item) else spelled(_atom(item, dot_all)))
                continue
            first, last = item.anchored and index == 0, item.anchored and index == len(items) - 1
            first = first and not (items[1:] and _is_repeat(items[1]))
            edges = left if first else None, right if last else None
            written.append(_write(item, *edges, spelled, dot_all))
            left, right = None if first else left, None if last else right
        if items and _is_repeat(items[0]):
            raise ConstraintError(f"{items[0]} has nothing to repeat")
        branches.append((left or "") + "".join(written) + (right or ""))
    return group.opening + "|".join(branches) + ")"


def _is_repeat(item: _Item) -> bool:
    return isinstance(item, str) and item[0] in "*+?{" and item != "{"


def _repeat(token: str) -> str:
    if token[1:].endswith("+"):
        raise ConstraintError("possessive repeats are not supported")
    return token.replace("{,", "{0,")


def _atom(token: str, dot_all: bool) -> str:
    """A literal or a class."""
    if token in _STARTS or token in _ENDS:
        raise ConstraintError(f"{token} is supported only at the edge of a pattern")
    if token == "[^]" or (token == "." and dot_all):
        return _ANY_CHARACTER
    if token == ".":
        return r"[^\n]"
    if token[0] == "[":
        return _character_class(token)
    return _character(token)


def _character(token: str) -> str:
    """One character or shorthand, written so that it means the same in a class and outside."""
    if token[0] == "\\":
        letter = token[1]
        if letter in "bB123456789":
            raise ConstraintError(f"{token}: word boundaries and backreferences are not supported")
        if token == r"\0":
            return r"\x00"
        if letter == "u" and token[6:8] == r"\u":
            return bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
        if letter.isascii() and letter.isalnum():
            return _SHORTHANDS.get(letter, token.replace("/", r"\/"))
        token = letter
    return token if len(token) > 1 or token.isalnum() else rf"\x{{{ord(token):x}}}"


def _character_class(token: str) -> str:
    opening = "[^" if token[1] == "^" else "["
    items = _CLASS_ITEM.findall(token[len(opening) : -1])
    items = [r"\x08" if item == r"\b" else item for item in items]
    written, index = [], 0
    while index < len(items):
        first, *ahead = items[index : index + 3]
        is_range = len(ahead) == 2 and ahead[0] == "-"
        if is_range and not any(re.match(r"\\[dDwWsSpP]|\[:", end) for end in (first, ahead[1])):
            written.append(f"{_character(first)}-{_character(ahead[1])}")
            index += 3
        else:
            written.append(_character(first))
            index += 1
    return opening + "".join(written) + "]"
