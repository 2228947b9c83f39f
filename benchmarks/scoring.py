"""Judges answers and sums up timings, in one way for every engine and without tokentrie."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Final

from benchmarks.common import Json

_SPAN_TYPES: Final = {"free-string": "string", "number": "number", "boolean": "boolean"}
_FIRST_KEY: Final = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*')


def schema_of(request: Json) -> Json:
    """The request's schema. A skeleton must be a flat object laid out as `json.dumps` would."""
    if "schema" in request:
        return dict(request["schema"])
    properties = {
        span["key"]: {"enum": span["enumValues"]}
        if span["kind"] == "enum"
        else {"type": _SPAN_TYPES[span["kind"]]}
        for span in request["skeleton"]["spans"]
        if span["kind"] != "literal"
    }
    return closed_object(properties)


def closed_object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def is_valid(request: Json, text: str) -> bool:
    import jsonschema

    if "choices" in request:
        return text in request["choices"]
    try:
        return jsonschema.Draft202012Validator(schema_of(request)).is_valid(json.loads(text))
    except ValueError:
        return False


def accuracy(requests: Sequence[Json], texts: Sequence[str]) -> Json:
    """F1 over the values that are not null, and the share of answers that are wholly right.

    Only the expected keys count. A choice is one value.
    """
    right = counted = whole = 0
    for request, text in zip(requests, texts, strict=True):
        expected, value = request["expected"], {}
        if isinstance(expected, str):
            expected, value = {"": expected}, {"": text}
        elif is_valid(request, text):
            value = json.loads(text)
        pairs = [(value.get(key), wanted) for key, wanted in expected.items()]
        right += sum(wanted is not None and found == wanted for found, wanted in pairs)
        counted += sum(each is not None for pair in pairs for each in pair)
        whole += bool(value) and all(found == wanted for found, wanted in pairs)
    return {"F1": 2 * right / max(counted, 1), "whole": whole / len(requests)}


def has_first_field(text: str) -> bool:
    """Whether the start of an object holds the whole of its first value."""
    if not (key := _FIRST_KEY.match(text)):
        return False
    try:
        value, end = json.JSONDecoder().raw_decode(text, key.end())
    except ValueError:
        return False
    return type(value) not in (int, float) or text[end:].lstrip().startswith((",", "}"))


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def summarize(requests: Sequence[Json], replies: Sequence[Json]) -> Json:
    def mean(rows: Sequence[Json], key: str) -> float | None:
        values = [row[key] for row in rows if row.get(key) is not None]
        return fmean(values) if values else None

    rows = [request | reply for request, reply in zip(requests, replies, strict=True)]
    warm = [row for row in rows if not row["cold"] and not row.get("streamed")]
    times = [row["ms"] for row in warm]
    return {
        "warm requests": len(warm),
        "mean ms": fmean(times),
        "p50 ms": percentile(times, 50),
        "p95 ms": percentile(times, 95),
        "first field ms": mean(rows, "first_field_ms"),
        "cold ms": mean([row for row in rows if row["cold"]], "ms"),
        "passes": mean(warm, "passes"),
        **accuracy(rows, [row["text"] for row in rows]),
        "valid": fmean(is_valid(row, row["text"]) for row in rows),
    }
