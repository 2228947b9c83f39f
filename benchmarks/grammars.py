"""GBNF for the peers: a request's constraint, in the layout that tokentrie and the examples use."""

from __future__ import annotations

import json
from typing import Final

from benchmarks.common import Json
from benchmarks.scoring import schema_of

_RULES: Final = r"""
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
"""
_KEYWORDS: Final = {"type", "enum", "items", "properties", "required", "additionalProperties"}
_NOTES: Final = {"title", "description", "default"}


def grammar_of(request: Json) -> str:
    """Empty for free text."""
    if "choices" in request:
        return f"root ::= {_either([_literal(choice) for choice in request['choices']])}\n"
    if "schema" in request or "skeleton" in request:
        return f"root ::= {_value(schema_of(request))}{_RULES}"
    return ""


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _either(branches: list[str]) -> str:
    return f"({' | '.join(branches)})"


def _value(schema: Json) -> str:
    if unknown := schema.keys() - _KEYWORDS - _NOTES:
        raise ValueError(f"the peers' grammar cannot express {min(unknown)!r}")
    if "enum" in schema:
        return _either([_literal(json.dumps(item, ensure_ascii=False)) for item in schema["enum"]])
    kind = schema["type"]
    if isinstance(kind, list):
        return _either([_value({**schema, "type": one}) for one in kind])
    if kind == "array":
        item = _value(schema["items"])
        return f'"[" ({item} (", " {item})*)? "]"'
    return _object(schema) if kind == "object" else str(kind)


def _object(schema: Json) -> str:
    members = [
        (f"{_literal(_literal(key) + ': ')} {_value(value)}", key in schema.get("required", ()))
        for key, value in schema["properties"].items()
    ]
    later = [f'(", " {member}){"" if required else "?"}' for member, required in members]
    openings = []
    for index, (member, required) in enumerate(members):
        openings.append(" ".join([member, *later[index + 1 :]]))
        if required:
            return f'"{{" {_either(openings)} "}}"'
    return f'"{{" {_either(openings)}? "}}"'
