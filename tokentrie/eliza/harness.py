"""The harness schema: a skeleton bundled with its grammar, prefill plan and display names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tokentrie.constraints.payload import Record, expect, mapping, optional, present
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.eliza.plans import PrefillPlan, Tokenize, compile_prefill_plan


@dataclass(frozen=True, slots=True)
class HarnessSchema(Record):
    """A skeleton with what guided decoding needs beside it, to pass as `harness=`.

    Attributes:
        skeleton: The layout of the answer.
        grammar: GBNF text. Unless it is blank, it wins over the skeleton.
        prefill_plan: The skeleton's fixed text.
        long_names: Maps the short ids that the model writes to labels for display.
        id: A label of your own.
    """

    skeleton: Skeleton
    grammar: str | None = None
    prefill_plan: PrefillPlan | None = None
    long_names: Mapping[str, str] = field(default_factory=dict, hash=False)
    id: str | None = None
    _WHAT = "the harness schema"

    def __post_init__(self) -> None:
        object.__setattr__(self, "skeleton", Skeleton.load(self.skeleton))
        optional(self.grammar, str, "a harness schema's grammar")
        if self.prefill_plan is not None:
            object.__setattr__(self, "prefill_plan", PrefillPlan.load(self.prefill_plan))
        names = {
            expect(short, str, "a short id"): expect(label, str, "a long name")
            for short, label in mapping(self.long_names, "longNames").items()
        }
        object.__setattr__(self, "long_names", names)
        optional(self.id, str, "a harness schema's id")

    def to_json(self) -> dict[str, Any]:
        return {
            **present(skeleton=self.skeleton.to_json(), grammar=self.grammar, id=self.id),
            "prefillPlan": self.prefill_plan and self.prefill_plan.to_json(),
            "longNames": dict(self.long_names),
        }


def unpack_harness(harness: object, grammar: object = "", **others: object) -> dict[str, object]:
    """As the keywords `skeleton` and `grammar`. The call's own grammar wins."""
    loaded = HarnessSchema.load(harness)
    grammar = grammar if expect(grammar, str, "grammar").strip() else loaded.grammar or ""
    return {**others, "skeleton": loaded.skeleton, "grammar": grammar}


def eliza_harness_schema_from_skeleton(
    skeleton: object,
    grammar: str | None = None,
    long_names: Mapping[str, str] | None = None,
    tokenize: Tokenize | None = None,
) -> HarnessSchema:
    """Makes a harness schema, with a prefill plan compiled from the skeleton.

    Args:
        skeleton, grammar, long_names: As for a `HarnessSchema`.
        tokenize: As for `compile_prefill_plan`.

    >>> schema = eliza_harness_schema_from_skeleton([Span.string()], long_names={"a": "Add"})
    >>> expand_short_name(schema, "a"), canonicalize_short_name(schema, "Add")
    ('Add', 'a')
    """
    loaded = Skeleton.load(skeleton)
    plan = compile_prefill_plan(loaded, tokenize)
    return HarnessSchema(loaded, grammar, plan, long_names or {}, loaded.id)


def expand_short_name(schema: object, short_id: str) -> str:
    """Returns the label that a harness `schema` has for `short_id`, or else `short_id` itself."""
    return _long_names(schema).get(expect(short_id, str, "short_id"), short_id)


def canonicalize_short_name(schema: object, name: str) -> str:
    """Returns the first id that a harness `schema` labels `name`. Ids and unknown names stay."""
    names = _long_names(schema)
    if expect(name, str, "name") in names:
        return name
    return next((short for short, label in names.items() if label == name), name)


def _long_names(schema: object) -> Mapping[str, str]:
    return {} if schema is None else HarnessSchema.load(schema).long_names
