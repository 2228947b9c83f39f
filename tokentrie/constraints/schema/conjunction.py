"""Collects everything that applies to one value."""

from collections.abc import Hashable, Sequence
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.applicators import (
    Condition,
    Denial,
    Options,
    always_applied,
    choices_of,
)
from tokentrie.constraints.schema.keywords import APPLICATORS, KEYWORDS, checked, refusal
from tokentrie.constraints.schema.negation import FULLY_DENIED
from tokentrie.constraints.schema.parts import EXCLUDED, TAG, Derived, Part, Placed, identity
from tokentrie.constraints.schema.references import Document
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.shapes import Path
from tokentrie.errors import ConstraintError

Choice: TypeAlias = Options | Denial | Condition

# Options say which keys there are, and a denial may settle the conditions that follow it.
_ORDER: Final = (Options, Denial, Condition)
_CHOOSING: Final = APPLICATORS - {"$ref", "allOf", "extends"}


class Conjunction:
    def __init__(
        self,
        document: Document,
        relations: Relations,
        parts: Sequence[Part],
        choices: Sequence[Choice],
    ) -> None:
        self._document, self._relations = document, relations
        self._choices = list(choices)
        self._open: set[int] = set()
        self.parts = list(parts)
        self.reference: Path | None = None
        self.met: list[dict[str, Any]] = []  # Those with only annotations too; the outermost first.
        self.waives_nullable = False

    def ordered_choices(self) -> list[Choice]:
        return sorted(self._choices, key=lambda choice: _ORDER.index(type(choice)))

    def identity(self) -> Hashable:
        """Also drops what was gathered twice, or a recursion could grow without end."""
        parts = {identity(part): part for part in self.parts}
        choices = {(type(choice).__name__, choice.path): choice for choice in self._choices}
        self.parts, self._choices = list(parts.values()), list(choices.values())
        return tuple(parts), tuple(choices)

    def gather(self, schemas: list[Part]) -> bool:
        """False if it is plain that no value satisfies them."""
        return all(self._gather(*part) for part in schemas)

    def _gather(self, source: Any, path: Path) -> bool:
        if isinstance(source, Placed):
            return (self._deny if source.denied else self._gather)(source.schema, source.path)
        if isinstance(source, bool):
            return source
        schema, keywords = checked(source, path)
        if self.waives_nullable and schema.get("nullable") is True:
            return True
        self.met.append(schema)
        if APPLICATORS.isdisjoint(keywords):
            if keywords or type(schema) is Derived:
                self.parts.append((schema, path))
            return True
        if id(source) in self._open:
            raise refusal("$ref", path, "it refers to itself")
        self._open.add(id(source))
        # Keys are written in the order declared, also where some are declared in an allOf.
        own = "properties" if "properties" in schema else min(set(keywords) - APPLICATORS or [""])
        for keyword in keywords:
            if keyword == own:
                self.parts.append((schema, path))
            elif keyword in APPLICATORS and not self._apply(schema, path, keyword):
                return False
        self._open.remove(id(source))
        return True

    def _apply(self, schema: dict[str, Any], path: Path, keyword: str) -> bool:
        if keyword == "not":
            return self._deny(schema[keyword], (*path, keyword))
        if keyword == "$ref":
            self.reference = path
        # Whoever reads the answer finds the option by OpenAPI's tag, even one with a default.
        tag = schema.get("discriminator")
        if isinstance(tag, dict) and isinstance(name := tag.get("propertyName"), str):
            self.parts.append((Derived({TAG: name}), path))
        self._choices += choices_of(schema, path, keyword)
        inner = always_applied(self._document, schema, path, keyword)
        self._relations.spend(len(inner))
        return self.gather(inner)

    def _deny(self, source: Any, path: Path) -> bool:
        if isinstance(source, bool):
            return not source
        schema, keywords = checked(source, path)
        if keywords in (["const"], ["enum"]) and "nullable" not in schema:  # It fails in one way.
            values = schema["enum"] if "enum" in schema else [schema["const"]]
            self.parts.append((Derived({EXCLUDED: values}), path))
            return True
        if "$ref" in schema:
            self.reference = path
        self._choices.append(Denial("not", path, (schema, path)))
        return bool(keywords)


def is_read_loosely(choice: Choice) -> bool:
    """Whether its cases cover all valid values. A loose reading ignores the other choices."""
    if isinstance(choice, Denial):
        return KEYWORDS.intersection(choice.test[0]) <= FULLY_DENIED
    return choice.keyword in ("anyOf", "oneOf")


def refused(choice: Choice, reason: str) -> ConstraintError:
    """Names the nearest keyword on the path that asks for a choice."""
    path = choice.path
    for at in reversed(range(len(path))):
        if path[at] in _CHOOSING and path[at - 1 : at] != ("properties",):
            return refusal(str(path[at]), path[:at], reason)
    return refusal(choice.keyword, path, reason)
