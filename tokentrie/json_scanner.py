"""An incremental JSON scanner: text in chunks, linear time, no recursion.

It reads what `json.loads(text, strict=False)` reads, less NaN and Infinity. Raw control characters
in strings are let through because unconstrained models write them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, Final, Literal, TypeAlias

from tokentrie.json_strings import SHORT_ESCAPE

MAX_PATH_DEPTH: Final = 512
"""Values nested deeper are still read, but have no path: a path costs its length."""
MAX_NUMBER_LENGTH: Final = 4300
"""Python's own limit on the digits of an int. The scanner stops at a longer number."""

Path: TypeAlias = tuple[str | int, ...]
Kind: TypeAlias = Literal["object", "array", "string", "atom"]
Mark: TypeAlias = tuple[Literal["start", "text", "end"], "Node", str]
"""What happened, to which value, and for "text" the newly decoded characters."""

_KINDS: Final[dict[str, Kind]] = {"{": "object", "[": "array", '"': "string"}
_KINDS.update(dict.fromkeys("-0123456789tfn", "atom"))
_CLOSERS: Final = {"object": "}", "array": "]"}
_WORDS: Final = {"t": ("true", True), "f": ("false", False), "n": ("null", None)}
_NOT_SPACE: Final = re.compile(r"[^ \t\n\r]|\Z")
_STRING_RUN: Final = re.compile(rf'[^"\\]*(?:(?:{SHORT_ESCAPE}|\\u[0-9a-fA-F]{{4}})[^"\\]*)*')
_CUT_ESCAPE: Final = re.compile(r"(?:\\(?:u[0-9a-fA-F]{0,3})?)?")
_NUMBER: Final = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_CUT_NUMBER: Final = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.|(?:\.[0-9]+)?(?:[eE][-+]?[0-9]*)?))?")
_ESCAPE_LENGTH: Final = len(r"\ud83d")
_decode: Final = json.JSONDecoder(strict=False).raw_decode


def skip_space(text: str, position: int) -> int:
    """The first position from `position` on that holds no JSON whitespace."""
    found = _NOT_SPACE.search(text, position)
    assert found
    return found.start()


class Node:
    """One value of the document. `end` and `value` are set when it is complete."""

    __slots__ = ("end", "index", "keys", "kind", "parent", "parts", "path", "start", "value")

    def __init__(self, kind: Kind, start: int, parent: Node | None) -> None:
        self.kind: Kind = kind
        self.start = start
        self.end: int | None = None
        self.value: Any = None
        self.parent = parent
        self.index: int = len(parent.parts) if parent else 0
        # Both lists only grow, so a length is enough to recall an earlier state.
        self.parts: list[Any] = []  # complete children, or pieces of a string
        self.keys: list[str] = []
        self.path: Path | None = None
        if parent is None:
            self.path = ()
        elif parent.path is not None and len(parent.path) < MAX_PATH_DEPTH:
            self.path = (*parent.path, parent.keys[-1] if parent.keys else self.index)

    def assemble(self, parts: list[Any]) -> Any:
        """The string, list or dict that `parts` make."""
        if self.kind == "string":
            return "".join(parts)
        return dict(zip(self.keys, parts, strict=False)) if self.kind == "object" else parts.copy()


class JsonScanner:
    """Reads one value, then stops. It also stops, with `failed` set, where the text is not JSON.

    Offsets count the characters given to the scanner.
    """

    def __init__(self) -> None:
        self.root: Node | None = None
        self.current: Node | None = None  # the innermost incomplete value
        self.failed = False
        self.offset = 0
        self.unread = ""  # a cut-off token, or what followed the stop in its chunk
        self._marks: list[Mark] = []
        self._key: list[str] | None = None
        self._origin = 0  # the offset of position 0 in the text being scanned
        self._final = False
        self._step: Callable[[JsonScanner, str, int], int] | None = JsonScanner._value

    @property
    def done(self) -> bool:
        return self._step is None and not self.failed

    def feed(self, chunk: str, *, final: bool = False) -> list[Mark]:
        """Read the next chunk. `final` says that no more follows, which ends a number."""
        if self._step is None:
            return []
        text = self.unread + chunk
        self.unread = text[self.scan(text, 0, final=final) :]
        return self._marks

    def scan(self, text: str, position: int, *, final: bool = False) -> int:
        """Read from `position` and return where reading stopped. The caller keeps the rest."""
        self._origin = self.offset - position
        self._final = final
        self._marks = []
        while (step := self._step) and position < len(text):
            before, position = position, step(self, text, position)
            if position == before and self._step is step:
                break  # a token is cut off
        self.offset = self._origin + position
        return position

    def _fail(self, position: int) -> int:
        self.failed = True
        self._step = None
        return position

    def _value(self, text: str, position: int) -> int:
        position = skip_space(text, position)
        if position == len(text):
            return position
        kind = _KINDS.get(text[position])
        if kind is None:
            return self._fail(position)
        self.current = node = Node(kind, self._origin + position, self.current)
        self.root = self.root or node
        self._marks.append(("start", node, ""))
        if kind == "atom":
            self._step = JsonScanner._word if text[position] in _WORDS else JsonScanner._number
            return position
        self._step = JsonScanner._string if kind == "string" else JsonScanner._between_members
        return position + 1

    def _complete(self, value: Any, position: int) -> int:
        node = self.current
        assert node
        node.value, node.end = value, self._origin + position
        self._marks.append(("end", node, ""))
        self.current = node.parent
        self._step = None
        if node.parent:
            node.parent.parts.append(value)
            self._step = JsonScanner._between_members
        return position

    def _between_members(self, text: str, position: int) -> int:
        node = self.current
        assert node
        position = skip_space(text, position)
        if position == len(text):
            return position
        if text[position] == _CLOSERS[node.kind]:
            return self._complete(node.assemble(node.parts), position + 1)
        if node.parts and text[position] != ",":
            return self._fail(position)
        self._step = JsonScanner._key_quote if node.kind == "object" else JsonScanner._value
        return position + 1 if node.parts else position

    def _key_quote(self, text: str, position: int) -> int:
        self._key = []
        return self._expect('"', JsonScanner._string, text, position)

    def _colon(self, text: str, position: int) -> int:
        return self._expect(":", JsonScanner._value, text, position)

    def _expect(
        self, character: str, then: Callable[[JsonScanner, str, int], int], text: str, position: int
    ) -> int:
        position = skip_space(text, position)
        if position == len(text):
            return position
        if text[position] != character:
            return self._fail(position)
        self._step = then
        return position + 1

    def _string(self, text: str, position: int) -> int:
        node, run = self.current, _STRING_RUN.match(text, position)
        assert node
        assert run
        piece, end = run[0], run.end()
        closed = text.startswith('"', end)
        cut = not closed and _CUT_ESCAPE.fullmatch(text, end)
        if "\\" in piece:
            piece = _decode(f'"{piece}"')[0]
            if not closed and "\ud800" <= piece[-1] <= "\udbff" and text[end - 1].isascii():
                piece, end = piece[:-1], end - _ESCAPE_LENGTH  # wait for the pair's other half
        if self._key is not None:
            self._key.append(piece)
        elif piece:
            node.parts.append(piece)
            self._marks.append(("text", node, piece))
        if not closed:
            return end if cut else self._fail(end)
        if self._key is None:
            return self._complete(node.assemble(node.parts), end + 1)
        node.keys.append("".join(self._key))
        self._key = None
        self._step = JsonScanner._colon
        return end + 1

    def _word(self, text: str, position: int) -> int:
        word, value = _WORDS[text[position]]
        written = text[position : position + len(word)]
        if written == word:
            return self._complete(value, position + len(word))
        return position if word.startswith(written) else self._fail(position)

    def _number(self, text: str, position: int) -> int:
        number = _NUMBER.match(text, position)
        at_end = number is not None and number.end() == len(text)
        may_grow = len(text) - position <= MAX_NUMBER_LENGTH and _CUT_NUMBER.fullmatch(
            text, position
        )
        if may_grow and not (self._final and at_end):
            return position
        if number is None or number.end() - position > MAX_NUMBER_LENGTH:
            return self._fail(position)
        return self._complete((float if number.lastindex else int)(number[0]), number.end())
