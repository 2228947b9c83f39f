"""A JSON Schema as a short typed outline, which small models follow better than the schema."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Final

from tokentrie.constraints.schema_keywords import BOUNDS

MAX_DESCRIBED_CHARACTERS: Final = 4000
"""A longer outline loses its descriptions, then its end. The constraint still holds in full."""

DATE: Final = "YYYY-MM-DD"
"""Told only "date", a small model starts with the day, and "23 Nov" becomes the year 2311."""

_PICTURES: Final = {
    "date": DATE,
    "date-time": f"{DATE}Thh:mm:ssZ",
    "date-time-local": f"{DATE}Thh:mm:ss",
}
_MAX_DEPTH: Final = 8
_MAX_VISITS: Final = 1000
_MAX_VALUES: Final = 100
_LIMITS: Final = ("format", "pattern", *BOUNDS, "minItems", "maxItems", "maxLength")


def outline(schema: Mapping[str, Any]) -> str:
    """Such as `{"party": integer, "note"?: string (what the guest asked for)}`."""
    text = _Outliner(schema, notes=True).write(schema)
    if len(text) > MAX_DESCRIBED_CHARACTERS:
        text = _Outliner(schema, notes=False).write(schema)
    # No check has seen the annotations, which may hold lone surrogates.
    return text[:MAX_DESCRIBED_CHARACTERS].encode(errors="replace").decode()


def _spell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class _Outliner:
    """Takes any JSON data, since the compiler checks only the parts that an answer can reach."""

    def __init__(self, root: Mapping[str, Any], *, notes: bool) -> None:
        self._root, self._notes, self._visits = root, notes, 0

    def write(self, schema: object, outer: tuple[int, ...] = ()) -> str:
        self._visits += 1
        if id(schema) in outer or len(outer) > _MAX_DEPTH or self._visits > _MAX_VISITS:
            return "..."
        if not isinstance(schema, dict):
            return "any"
        if schema.get("type") == "string" and (picture := _PICTURES.get(str(schema.get("format")))):
            shown = {**schema, "type": _spell(picture)}
            del shown["format"]
            return self.write(shown, outer)
        notes = [f"{name} {schema[name]}" for name in _LIMITS if name in schema]
        if self._notes and (description := " ".join(str(schema.get("description") or "").split())):
            notes.insert(0, description)
        form = self._form(schema, (*outer, id(schema)))
        return f"{form} ({', '.join(notes)})" if notes else form

    def _form(self, schema: dict[str, Any], outer: tuple[int, ...]) -> str:
        match schema:
            case {"const": value}:
                return _spell(value)
            case {"enum": [*values]} if len(values) <= _MAX_VALUES:
                return " | ".join(map(_spell, values))
            case {"properties": dict(members)}:
                required = schema.get("required")
                names = set(map(str, required)) if isinstance(required, list | tuple) else ()
                fields = [
                    f"{_spell(name)}{'' if name in names else '?'}: {self.write(member, outer)}"
                    for name, member in members.items()
                ]
                return f"{{{', '.join(fields)}}}"
            case {"$ref": str(reference)}:
                target: Any = self._root
                for step in reference.split("/")[1:]:
                    target = target.get(step) if isinstance(target, dict) else None
                return self.write(target, outer)
            case {"anyOf": [*options]} | {"oneOf": [*options]}:
                return " | ".join(self.write(option, outer) for option in options)
            case {"allOf": [*parts]}:
                return " & ".join(self.write(part, outer) for part in parts)
            case {"prefixItems": [*items]} | {"items": [*items]}:
                return f"[{', '.join(self.write(item, outer) for item in items)}]"
            case {"items": item}:
                return f"[{self.write(item, outer)}, ...]"
            case {"additionalProperties": dict(member)}:
                return f"{{string: {self.write(member, outer)}, ...}}"
            case {"type": [*names]}:
                return " | ".join(map(str, names))
        return str(schema.get("type", "any"))
