"""Rows for texts with an intent and marked entities, as Rasa and CoNLL have them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tokentrie.constraints.schema.shapes import ANYTHING, Array, Object, String
from tokentrie.errors import InputError
from tokentrie.examples.files.sheets import FIELD, Sheet, checked_columns, name_key
from tokentrie.examples.validity import Shapes, under


class Marked(NamedTuple):
    number: int
    text: str
    intent: str | None
    entities: list[tuple[str, str]]
    """Names and values."""


def with_rows(sheet: Sheet, texts: Sequence[Marked], shapes: Shapes | None) -> Sheet:
    """Fills the sheet with a row for each text, with a field for the intent and for each entity."""
    found: dict[str, dict[int, list[str]]] = {}
    for at, each in enumerate(texts):
        for name, value in each.entities:
            found.setdefault(name, {}).setdefault(at, []).append(value)
    intents = sorted({each.intent for each in texts if each.intent})
    if not any(isinstance(s, Object) or (found and s is ANYTHING) for s in shapes or ()):
        if found and shapes:
            sheet.notes.append("the entities are not used, as the constraint has no fields")
        sheet.rows = [(n, {"text": text, "intent": intent or ""}) for n, text, intent, _ in texts]
        return sheet
    if intents and "intent" in found:
        raise InputError("an entity cannot be named 'intent', which is the intent's field")
    taken = {*map(name_key, found), "intent"}
    for key in (key for s in shapes or () if isinstance(s, Object) for key in s.fields):
        if name_key(key) not in taken:
            found[key] = {}  # a list that no text here has is empty, not missing
    fields: dict[str, Any] = {"intent": {"enum": intents}} if intents else {}
    for number, text, intent, _ in texts:
        sheet.rows.append(
            (number, {"text": text} | ({FIELD + "intent": intent or ""} if intents else {}))
        )
    for name in checked_columns(found):
        marks = found[name]
        is_list = any(len(set(values)) > 1 for values in marks.values())
        words = {"type": "array", "items": {"type": "string"}}
        fields[name] = words if is_list else {"type": ["string", "null"]}
        if (own := under(shapes or (), name)) not in ([], [ANYTHING]):
            is_list = any(isinstance(shape, Array) for shape in own)
        for at, (_, row) in enumerate(sheet.rows):
            values = marks.get(at, [])
            row[FIELD + name] = values if is_list or len(set(values)) > 1 else "".join(values[:1])
    sheet.constraint = {"schema": {"type": "object", "properties": fields, "required": [*fields]}}
    sheet.delimiter = "\t"  # so that "4" is a number where a schema wants one
    return sheet


def is_quoted(name: str, shapes: Shapes) -> bool:
    """Whether an entity's field takes any words, as it does where no constraint says otherwise."""
    keys = [k for s in shapes if isinstance(s, Object) for k in s.fields]
    own = [shape for key in keys if name_key(key) == name_key(name) for shape in under(shapes, key)]
    return not own or any(
        s is ANYTHING or (isinstance(s, String) and not s.patterns and not s.formats)
        for s in (*own, *under(own, 0))
    )
