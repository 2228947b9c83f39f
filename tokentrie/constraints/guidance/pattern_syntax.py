"""Parses regular expressions as JavaScript and Python write them, and translates their atoms."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

from tokentrie.errors import ConstraintError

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
_JAVA_CLASSES: Final = ("Alnum", "Blank", "Digit", "Graph", "Print", "Punct", "XDigit", "ASCII")
STARTS: Final = ("^", r"\A")
ENDS: Final = ("$", r"\Z", r"\z")
BOUNDARY: Final = r"\b"
LOOKAHEADS: Final = ("(?=", "(?!")
LOOKBEHINDS: Final = ("(?<=", "(?<!")
ANY_CHARACTER: Final = r"[\x00-\x{10ffff}]"


@dataclass(slots=True)
class Piece:
    """A literal, a class, an anchor or a group, with its repeat."""

    text: str
    """Of a group, its opening."""
    branches: "list[Branch] | None" = None
    repeat: str = ""
    asserts: bool = False
    """Whether it is, or holds, a test that reads no text."""

    @property
    def shortest(self) -> int:
        return self._length(min)

    def _length(self, pick: Callable[..., int]) -> int:
        if self.text in (*STARTS, *ENDS, BOUNDARY, *LOOKAHEADS, *LOOKBEHINDS) and pick is min:
            return 0
        count = re.match(r"\{(\d{1,18})", self.repeat)
        times = int(count[1]) if count else int(self.repeat[:1] in ("", "+"))
        lengths = (sum(each._length(pick) for each in branch) for branch in self.branches or ())
        return pick(lengths, default=1) * (times if pick is min else max(1, times))


Branch: TypeAlias = list[Piece]


def parse_pattern(pattern: str) -> Piece:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ConstraintError(f"the pattern is over {MAX_PATTERN_LENGTH} characters long")
    if re.search(r"[\ud800-\udfff]", pattern):
        raise ConstraintError("the pattern holds a lone surrogate")
    pattern = re.sub(r"^\^(\(\?[a-z]+\))", r"\1^", pattern)
    flags = re.match(r"\(\?([a-zA-Z]+)\)", pattern)
    root = _group(f"(?{flags[1]}:" if flags else "(?:")
    open_groups, operators = [root], 0
    for found in _TOKEN.finditer(pattern, flags.end() if flags else 0):
        token, group = found[0], open_groups[-1]
        is_repeat = token[0] in "*+?{" and token != "{"
        operators += token == ")" or is_repeat
        if operators > MAX_OPERATORS:
            raise ConstraintError(f"the pattern has over {MAX_OPERATORS} groups and repeats")
        assert group.branches
        branch = group.branches[-1]
        if token == "|":
            group.branches.append([])
        elif is_repeat:
            _add_repeat(branch, token)
        elif token[0] == "(":
            branch.append(_group("(?:" if token == "(" or token[-1] == ">" else token))
            open_groups.append(branch[-1])
            if len(open_groups) > MAX_GROUP_DEPTH:
                raise ConstraintError(f"groups are nested over {MAX_GROUP_DEPTH} deep")
        elif token == ")" and group is not root:
            open_groups[-2].asserts |= open_groups.pop().asserts
        elif token in ("[", ")", "\\"):
            raise ConstraintError(f"the pattern has an unmatched {token}")
        else:
            branch.append(Piece(token, asserts=token in (*STARTS, *ENDS, BOUNDARY)))
            group.asserts |= branch[-1].asserts
    if len(open_groups) > 1:
        raise ConstraintError("the pattern has an unmatched (")
    # llguidance would write out all the text that can be forced in one go.
    if root._length(max) > MAX_PATTERN_LENGTH:
        raise ConstraintError(f"the pattern's repeats ask for over {MAX_PATTERN_LENGTH} characters")
    return root


def _group(opening: str) -> Piece:
    looks = opening in (*LOOKAHEADS, *LOOKBEHINDS)
    if not looks and not re.fullmatch(r"\(\?[isu-]*:", opening):
        raise ConstraintError(f"{opening} is not supported: the flags are i and s, at the start")
    return Piece(opening, [[]], asserts=looks)


def _add_repeat(branch: Branch, token: str) -> None:
    if not branch or (branch[-1].asserts and not branch[-1].branches):
        raise ConstraintError(f"{token} has nothing to repeat")
    if token[1:].endswith("+"):
        raise ConstraintError("possessive repeats are not supported")
    if branch[-1].repeat:
        raise ConstraintError(f"{token} follows another repeat")
    branch[-1].repeat = (token[0] + token[1:].removesuffix("?")).replace("{,", "{0,")


def atom(token: str, dot_all: bool) -> str:
    """A literal or a class."""
    if token == "[^]" or (token == "." and dot_all):
        return ANY_CHARACTER
    if token == ".":
        return r"[^\n]"
    if token[0] == "[":
        return _character_class(token)
    return _character(token)


def _character(token: str) -> str:
    """One character or shorthand, written so that it means the same in a class and outside."""
    if token[0] == "\\":
        letter = token[1]
        if letter == "p" and token[3:-1] in _JAVA_CLASSES:
            return f"[[:{token[3:-1].lower()}:]]"
        if letter in "bB123456789":
            raise ConstraintError(f"{token} is not supported, nor is any backreference")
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
