"""A tool's arguments, or an answer's fields, as slots that a few words can fill."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokentrie.constraints.schema.shapes import Constants, Object
from tokentrie.evidence.names import Names, parted
from tokentrie.evidence.references import PLACE_FIELDS
from tokentrie.examples.validity import Shapes, constants_of, tags_of, under
from tokentrie.tasks.conversations.habits import Vocabulary
from tokentrie.tasks.conversations.vocabulary import subject_keys
from tokentrie.tasks.plans.filling import Filler
from tokentrie.tasks.plans.plan import (
    ABSENT,
    Branch,
    Fixed,
    Node,
    Quoted,
    Struct,
    Tagged,
    generated_gaps,
)
from tokentrie.tasks.plans.quotes import QuoteReader
from tokentrie.tasks.plans.wordings import content_keys


class Slot(NamedTuple):
    node: Node
    shapes: Shapes
    reader: QuoteReader | None
    words: set[str]
    """Those of its name and description, by which an app's question about it is known."""
    is_named: bool
    """Whether it takes the strings of an enum."""
    is_thing: bool
    """Whether its value is what "it" or "her" stands for. A room is only where that is."""

    @property
    def takes_words(self) -> bool:
        return self.is_named or self.is_free

    @property
    def is_free(self) -> bool:
        """Whether it takes any words of the text."""
        return bool(self.reader and not (self.reader.node.is_closed or self.reader.kinds))


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    name: str
    """Empty for a schema."""
    node: Node
    slots: Mapping[str, Slot]
    required: Collection[str]
    words: set[str]
    subject: set[str]
    dictated: Collection[str]
    """These three are its `Vocabulary`, with the words of its definition added."""

    def packed(self, arguments: dict[str, Any]) -> Any:
        return {"name": self.name, "arguments": arguments} if self.name else arguments

    def holder(self, name: Any, preferred: str = "") -> str | None:
        """The field whose enum has this name."""
        for key in (preferred, *self.slots) if isinstance(name, str) else ():
            shapes = self.slots[key].shapes if key in self.slots else ()
            if any(isinstance(each, Constants) and name in each.values for each in shapes):
                return key
        return None

    def path(self, key: str) -> str:
        return f"arguments.{key}" if self.name else key


def _untagged(node: Node) -> Node:
    return node.body if isinstance(node, Tagged) else node


def _words_of(*texts: object) -> list[str]:
    spaced = (parted(each) for each in texts if isinstance(each, str))
    return Names.words_of(" ".join(spaced))


def _slots(filler: Filler, node: Node, shapes: Shapes, schema: Any) -> Iterator[tuple[str, Slot]]:
    described = schema.get("properties", {}) if isinstance(schema, dict) else {}
    planned = node.fields if isinstance(node, Struct) else {}
    for key in (key for shape in shapes if isinstance(shape, Object) for key in shape.fields):
        own, inner = described.get(key), _untagged(planned.get(key, ABSENT))
        words = _words_of(key, own.get("description") if isinstance(own, dict) else None)
        reader = filler.readers[inner] if isinstance(inner, Quoted) else None
        held = under(shapes, key)
        is_named = any(isinstance(each, str) for each in constants_of(under(held, 0) or held))
        is_thing = PLACE_FIELDS.isdisjoint(_words_of(key))
        yield key, Slot(inner, held, reader, {*words}, is_named, is_thing)


def frames(filler: Filler, vocabularies: Mapping[str, Vocabulary]) -> dict[str, Frame]:
    return {each.name: each for each in _frames(filler, vocabularies)}


def _frames(filler: Filler, vocabularies: Mapping[str, Vocabulary]) -> Iterator[Frame]:
    """There are none unless the answer is calls or an object, and the heads fill all of it."""
    if generated_gaps(filler.plan):
        return
    form, root = filler.form, filler.calls.body if filler.calls else filler.plan
    calls = (each for each in under(form.shapes, 0) if isinstance(each, Object))
    offered = {tags_of(call)["name"]: call for call in calls} if filler.calls else {}
    for node in root.options if isinstance(root, Branch) else [root]:
        if not isinstance(record := _untagged(node), Struct) or record.is_list:
            continue
        name, shapes, schema, fields = "", form.shapes, form.saved, _untagged(record)
        if filler.calls:
            if not isinstance(tag := record.fields["name"], Fixed) or tag.value not in offered:
                continue
            name, fields = tag.value, _untagged(record.fields["arguments"])
            shapes = under([offered[name]], "arguments")
            schema = form.saved[form.tool_names.index(name)]["parameters"]
        own = vocabularies.get(name, Vocabulary())
        slots = dict(_slots(filler, fields, shapes, schema))
        described = _words_of(name, form.glosses.get(name), *slots)
        yield Frame(
            name,
            node,
            slots,
            [key for shape in shapes[:1] if isinstance(shape, Object) for key in shape.required],
            {*own.words, *content_keys(described)},
            {*own.subject, *subject_keys(_words_of(name))},
            own.dictated,
        )
