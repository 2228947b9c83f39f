"""A machine that reads calls in a model's syntax, and writes their arguments as JSON.

It knows nothing of schemas. What it writes goes to the tool's JSON matcher, and a path on which
that matcher fails is dropped. So the schema also settles what the syntax leaves open, such as
whether `<parameter=zip>90210` holds a number or a string.

A symbol is a byte, or `FIRST_TOKEN` plus the id of one of the template's special tokens.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple, TypeAlias

from tokentrie.constraints.matcher import Language, Matcher

FIRST_TOKEN: Final = 256

NAME_END: Final = b"\x01"
CALL_END: Final = b"\x02"
"""Each call is written as its name in JSON, `NAME_END`, its arguments and `CALL_END`."""


@dataclass(slots=True, eq=False, repr=False)
class Read:
    edges: dict[int, tuple[bytes, Node]]
    """For each symbol, the JSON that it stands for and the node to go on with."""
    unusual: bytes = b""
    """If given, a token in which this pattern is not found stands for its own bytes."""


@dataclass(slots=True, eq=False, repr=False)
class Write:
    json: bytes
    then: Node


@dataclass(slots=True, eq=False, repr=False)
class Either:
    options: list[Node]
    """The first that succeeds gives the reading."""


class Later:
    """A node that is built when it is first reached."""

    def __init__(self, build: Callable[[], Node]) -> None:
        self._build = build

    @cached_property
    def node(self) -> Node:
        return self._build()


@dataclass(slots=True, eq=False, repr=False)
class If:
    test: Callable[[Matcher], object]
    then: Node
    otherwise: Node | None = None


@dataclass(slots=True, eq=False, repr=False)
class Nest:
    """Runs `inside` until it reaches `RETURN`."""

    inside: Node
    then: Node


@dataclass(slots=True, eq=False, repr=False)
class Cut:
    """Drops every other path, so that a string without escapes ends at its first delimiter."""

    then: Node


@dataclass(slots=True, eq=False, repr=False)
class Begin:
    name: str
    then: Node


@dataclass(slots=True, eq=False, repr=False)
class Finish:
    then: Node


Node: TypeAlias = Read | Write | Either | Later | If | Nest | Cut | Begin | Finish
Stack: TypeAlias = "tuple[Node, Stack] | None"

END: Final = Read({})
RETURN: Final = Read({})


Tools: TypeAlias = Mapping[str, Language]
"""The JSON language of each tool's arguments. Nodes form cycles, so they must not hold these."""


class Path(NamedTuple):
    node: Read
    stack: Stack
    arguments: Matcher | None
    written: bytes
    tools: Tools


Paths: TypeAlias = tuple[Path, ...]


def start(entry: Node, tools: Tools) -> Paths:
    found: list[Path] = []
    _follow(entry, None, None, b"", tools, found)
    return tuple(found)


def read(paths: Paths, symbols: Iterable[int]) -> Paths:
    for symbol in symbols:
        if not (paths := step(paths, symbol)):
            break
    return paths


def step(paths: Paths, symbol: int) -> Paths:
    found: list[Path] = []
    for node, stack, arguments, written, tools in paths:
        if not (edge := node.edges.get(symbol)):
            continue
        text, then = edge
        if text and not (arguments := arguments and arguments.after_bytes(text)):
            continue
        if is_cut := isinstance(then, Cut):
            found.clear()
        _follow(then, stack, arguments, written + text, tools, found)
        if is_cut:
            break
    return tuple(found)


def _follow(
    node: Node | None,
    stack: Stack,
    arguments: Matcher | None,
    written: bytes,
    tools: Tools,
    found: list[Path],
) -> None:
    """Adds the paths that wait for a symbol, of those that lead on from `node`."""
    while node:
        match node:
            case Read() if node is RETURN and stack:
                node, stack = stack
            case Read():
                return found.append(Path(node, stack, arguments, written, tools))
            case If():
                assert arguments
                node = node.then if node.test(arguments) else node.otherwise
            case Either():
                for option in node.options:
                    _follow(option, stack, arguments, written, tools, found)
                return None
            case Write(text, then):
                arguments = arguments and arguments.after_bytes(text)
                node, written = then if arguments else None, written + text
            case Nest(inside, then):
                node, stack = inside, (then, stack)
            case Begin(name, then):
                arguments = tools[name].start()
                node, written = then, written + json.dumps(name).encode() + NAME_END
            case Finish():
                node, arguments, written = node.then, None, written + CALL_END
            case Later():
                node = node.node
            case Cut():
                node = node.then
    return None
