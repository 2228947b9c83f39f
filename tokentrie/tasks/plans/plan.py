"""How each part of an answer is filled: a tree of nodes, which name their heads by number."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, TypeAlias, get_args

from tokentrie.examples.validity import Gap
from tokentrie.tasks.plans.conversions import kind_of
from tokentrie.tasks.plans.wordings import Wordings


@dataclass(slots=True, eq=False)
class Absent:
    """The key or the item is left out."""


@dataclass(slots=True, eq=False)
class Fixed:
    value: Any


@dataclass(slots=True, eq=False)
class Branch:
    """A classifier picks one of the options."""

    head: int
    options: list[Node]
    sees_spans: bool = False
    """Whether it is told which words the nearest `Tagged` above has marked."""
    cues: dict[str, int] | None = None
    """If it picks a call's argument: by their digests, the words that speak for an option."""


@dataclass(slots=True, eq=False)
class Labels:
    """A list of those of the values that a classifier picks, and `otherwise` if it picks none."""

    head: int
    values: list[Any]
    fewest: int
    most: int
    otherwise: Node
    sees_spans: bool = False


@dataclass(slots=True, eq=False)
class Struct:
    """An object, or a list with a fixed meaning for each place."""

    fields: dict[str, Node]
    is_list: bool = False


@dataclass(slots=True, eq=False)
class Quoted:
    """The value of a span that the nearest `Tagged` above marks, or a list of them."""

    kind: int
    """The tagger's number for this field's spans."""
    conversions: list[str]
    """The ways in which a span may become a value, the most useful first."""
    is_list: bool
    is_closed: bool
    """Whether a span that is no valid value is overlooked. Otherwise there is no answer."""
    need: float
    """The log odds against there being no span, beyond what the tagger says."""
    otherwise: Node
    """What fills the field if there is no span."""
    repeats: bool = False
    """Whether a value that the text has twice is listed twice."""
    preferences: dict[str, float] = dataclasses.field(default_factory=dict)
    """The log odds for each trait of an expression's readings. See `readings`."""
    year: int | None = None
    """For a date without one, if it is not to be worked out from the clock."""
    wordings: Wordings | None = None
    """How people word its constants, if it has any."""
    command_words: list[str] = dataclasses.field(default_factory=list)
    """Digests of the words that ask for its tool, such as "route". Alone, they are no value."""
    head: int | None = None
    """In a document, the ranker that picks its spans in the place of a tagger."""
    longest: int = 0
    """The most words that a ranker takes for a string."""
    leads: bool = False
    """Whether each of its spans makes a row of the `Items` above."""
    apart: int = 0
    """The most lines from one of several spans to the next."""
    spread: int = 1
    """The words over which the values of an example usually lie."""
    shares: bool = False
    """Whether its words may be another field's too, as a town's are an address's."""
    splits_digits: bool = False
    """Whether examples take a part of what looks like one number, as in "Total 3 125.00"."""

    @property
    def takes_many(self) -> bool:
        return self.is_list or self.leads


@dataclass(slots=True, eq=False)
class Tagged:
    """A tagger marks the spans of the quoted fields below it."""

    head: int
    body: Node


@dataclass(slots=True, eq=False)
class Items:
    """A list with an item for each clause. A tagger, if there is one, marks where clauses begin."""

    head: int | None
    body: Node


Node: TypeAlias = Absent | Fixed | Gap | Branch | Labels | Struct | Quoted | Tagged | Items

ABSENT: Final = Absent()

STORED_NAMES: Final = {kind: kind.__name__ for kind in get_args(Node)} | {
    Gap: "Written",
    Struct: "Record",
}
"""The names of the nodes in task files."""
_NODES: Final = {name: kind for kind, name in STORED_NAMES.items()}


def children(node: Node) -> list[Node]:
    match node:
        case Branch():
            return node.options
        case Struct():
            return list(node.fields.values())
        case Labels() | Quoted():
            return [node.otherwise]
        case Tagged() | Items():
            return [node.body]
    return []


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def generated_gaps(root: Node) -> dict[Gap, str]:
    """The gaps that a model is to fill, with their fields. Others stand for what a text lacks."""
    return {node: name for name, _, node in field_nodes(root) if isinstance(node, Gap)}


def expression_kinds(root: Node) -> set[str]:
    quoted = (node for node in walk(root) if isinstance(node, Quoted))
    return {kind for node in quoted for kind in map(kind_of, node.conversions) if kind}


def methods(root: Node) -> dict[str, str]:
    """How each field is usually filled. Of cases that share a name, a generated one counts."""
    found: dict[str, str] = {}
    for name, method, _ in field_nodes(root):
        if name not in found or method == "generated":
            found[name] = method
    return found


def field_nodes(root: Node) -> Iterator[tuple[str, str, Node]]:
    """Each field's name and method, and the node that fills it, in each of its cases."""
    return ((path.removeprefix("."), method, node) for path, method, node in _methods(root, ""))


def _methods(node: Node, name: str, default: str = "fixed") -> Iterator[tuple[str, str, Node]]:
    match node:
        case Struct():
            for key, child in node.fields.items():
                yield from _methods(
                    child, name + (f"[{key}]" if node.is_list else f".{key}"), default
                )
        case Tagged():
            yield from _methods(node.body, name, default)
        case Items():
            yield from _methods(node.body, f"{name}[]", default)
        case Branch():
            for option in sorted(node.options, key=lambda each: isinstance(each, Fixed)):
                yield from _methods(option, name, "classified")
        case Quoted():
            yield name, "quoted", node
        case Gap():
            yield name, "generated", node
        case Labels():
            yield name, "classified", node
        case Fixed():
            yield name, default, node


def members(node: Node) -> Iterator[Node]:
    """The node, or what fills its fields if it is a record."""
    if isinstance(node, Struct):
        for child in node.fields.values():
            yield from members(child)
    else:
        yield node


def reads_documents(root: Node) -> bool:
    return any(isinstance(node, Quoted) and node.head is not None for node in walk(root))


def top_fields(node: Node) -> dict[str, Node]:
    """The fields of the answer, if it is always an object."""
    node = node.body if isinstance(node, Tagged) else node
    return node.fields if isinstance(node, Struct) and not node.is_list else {}


def learned_values(root: Node) -> list[Any]:
    """The keys and constants that a task holds because they recur in its examples."""
    found: list[Any] = []
    for node in walk(root):
        match node:
            case Fixed(value=held) | Labels(values=held):
                found.append(held)
            case Struct(is_list=False):
                found += node.fields
    return found


def to_json(node: Node) -> dict[str, Any]:
    data = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if isinstance(node, Quoted) and node.wordings:
        data["wordings"] = dataclasses.asdict(node.wordings)
    return {"node": STORED_NAMES[type(node)], **_converted(data, to_json)}


def from_json(data: dict[str, Any]) -> Node:
    parts = _converted(data, from_json)
    if parts.get("wordings"):
        parts["wordings"] = Wordings(**parts["wordings"])
    node: Node = _NODES[parts.pop("node")](**parts)
    return ABSENT if isinstance(node, Absent) else node


def _converted(parts: dict[str, Any], convert: Any) -> dict[str, Any]:
    result = dict(parts)
    for name in parts.keys() & {"otherwise", "body"}:
        result[name] = convert(parts[name])
    if "options" in parts:
        result["options"] = [*map(convert, parts["options"])]
    if "fields" in parts:
        result["fields"] = {key: convert(each) for key, each in parts["fields"].items()}
    return result
