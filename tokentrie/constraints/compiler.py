"""Turns the constraint keywords of a request into a `Constraint`.

The code for tools, patterns and grammars is imported when first used, so that a task starts sooner.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.cache import DiskCache, MemoryCache, content_key
from tokentrie.constraints import json_rules
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.cache import LanguageCache
from tokentrie.constraints.constraint import Constraint, Spans
from tokentrie.constraints.matcher import FREE_SPAN, NO_SPAN, Language
from tokentrie.constraints.payload import (
    as_json,
    checked_choices,
    described_choices,
    expect,
)
from tokentrie.constraints.repeats.entry_rules import Repeats
from tokentrie.constraints.schema.language import Reading, shape_language
from tokentrie.constraints.schema.shapes import ANYTHING
from tokentrie.constraints.skeleton.lowering import lower_skeleton, lower_token_tree
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.errors import ConstraintError

if TYPE_CHECKING:
    from tokentrie.constraints.tools.calls import Calls
    from tokentrie.constraints.tools.spelling import Spelling

_KEPT_TOOLSETS: Final = 32
STRUCTURE: Final = Spans(frozenset({NO_SPAN}))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _generic_spelling(vocabulary: Vocabulary) -> Spelling:
    from tokentrie.constraints.tools.formats import HERMES
    from tokentrie.constraints.tools.spelling import Spelling

    return Spelling([HERMES], {}, vocabulary)


class Compiler:
    def __init__(
        self,
        vocabulary: Vocabulary,
        disk: DiskCache | None,
        spelling: Callable[[], Spelling] | None = None,
    ) -> None:
        """`spelling` gives the model's own way to write calls, if it has a template."""
        self.vocabulary = vocabulary
        self.spelling = spelling or (lambda: _generic_spelling(vocabulary))
        self.languages = LanguageCache(vocabulary, disk)
        self._schemas: MemoryCache[Reading] = MemoryCache()
        self.toolsets: MemoryCache[tuple[Calls, dict[str, Reading]]] = MemoryCache(_KEPT_TOOLSETS)

    def compile(self, given: Mapping[str, Any]) -> Constraint:
        """`given` holds keywords that go together, and no None values."""
        if "constraint" in given:
            constraint = expect(given["constraint"], Constraint, "constraint")
            tools = constraint.tools
            if constraint.vocabulary.digest != self.vocabulary.digest or (
                tools and tools.calls.spelling.forms != self.spelling().forms
            ):
                raise ConstraintError("the constraint was compiled for another model")
            return constraint
        if given.keys() & {"tools", "tool_choice", "parallel_tool_calls"}:
            from tokentrie.constraints.tools.compiler import compile_tools

            return compile_tools(self, **given)
        if "schema" in given:
            return self.schema(given["schema"])
        if "choices" in given:
            return self._choices(given["choices"])
        if "regex" in given:
            return self._regex(expect(given["regex"], str, "regex"))
        if given.keys() == {"grammar"}:
            return Constraint(self.vocabulary, self._grammar(given["grammar"]), has_fields=True)
        return self._spans(**given) if given else self.free_text()

    def free_text(self, without: Collection[int] = ()) -> Constraint:
        """It may hold the template's markers, apart from these."""
        kept = [token for token in self.vocabulary.markers if token not in without]

        def lower(program: Program) -> int:
            loop = program.placeholder()
            markers = [program.tokens([token], loop) for token in kept]
            program.define(loop, program.call(json_rules.TEXT, program.either([END, *markers])))
            return program.call(loop, END, FREE_SPAN)

        return Constraint(
            self.vocabulary, self.languages.automaton(["text", *without], lower), is_free_text=True
        )

    def read(self, schema: object, read: Callable[[object], Reading]) -> tuple[str, Reading]:
        """A digest of the schema, and its reading."""
        key = content_key(read.__name__, as_json(schema))
        return key.hex(), self._schemas.get_or_build(key, lambda: read(schema))

    def language_of(self, digest: str, reading: Reading) -> Language:
        language = self.languages.get(
            ["shape", digest], lambda: shape_language(reading.shape, self.vocabulary)
        )
        return reading.repeats.prevented(language, self.vocabulary)

    def schema(self, source: object) -> Constraint:
        typed = typed_schema(source)
        digest, reading = self.read(typed.schema, Reading.of)
        return Constraint(
            self.vocabulary,
            self.language_of(digest, reading),
            typed.load,
            reading,
            STRUCTURE,
            trigger={"object": "{", "array": "["}.get(str(typed.schema.get("type")), ""),
            has_fields=True,
        )

    def _choices(self, source: object) -> Constraint:
        choices = checked_choices(source)

        def lower(program: Program) -> int:
            names = [program.text(choice.encode(), END) for choice in choices]
            return program.call(program.either(names), END, FREE_SPAN)

        language = self.languages.automaton(["choices", choices], lower)
        descriptions = described_choices(source)[1]
        return Constraint(self.vocabulary, language, source=choices, descriptions=descriptions)

    def _regex(self, pattern: str) -> Constraint:
        from tokentrie.constraints.guidance.regex import compile_regex

        language = self.languages.get(
            ["regex", pattern], lambda: compile_regex(pattern, self.vocabulary)
        )
        return Constraint(self.vocabulary, language, source=pattern)

    def _spans(
        self,
        skeleton: object = None,
        grammar: object = "",
        token_tree: object = None,
        tree_mode: object = 0,
    ) -> Constraint:
        """A grammar wins over the skeleton, which then only numbers its spans."""
        from tokentrie.constraints.wrappers import Labelled

        if tree_mode not in (0, 1):
            raise ConstraintError("tree_mode must be 0 (greedy) or 1 (sampled)")
        trees = (
            None if token_tree is None else TokenTreePayload.load(token_tree).check(self.vocabulary)
        )
        if skeleton is not None:
            spans = self._skeleton(Skeleton.load(skeleton), trees, sampled=tree_mode == 1)
            if not expect(grammar, str, "grammar").strip():
                return spans
            language = Labelled(self._grammar(grammar), spans.any_spelling or spans.language)
            return dataclasses.replace(spans, language=language, any_spelling=None)
        if trees is None:
            raise ConstraintError("tree_mode needs a token_tree")
        return self._token_tree(trees, sampled=tree_mode == 1)

    def _grammar(self, grammar: object) -> Language:
        from tokentrie.constraints.gbnf.lowering import compile_gbnf

        if not (source := expect(grammar, str, "grammar")).strip():
            raise ConstraintError("the grammar is empty")
        return self.languages.get(["gbnf", source], lambda: compile_gbnf(source, self.vocabulary))

    def _skeleton(
        self, skeleton: Skeleton, trees: TokenTreePayload | None, *, sampled: bool
    ) -> Constraint:
        content = [[span.to_json() for span in skeleton.spans], trees and trees.to_json()]

        def language(exact: bool) -> Language:
            automaton = self.languages.automaton(
                ["skeleton", exact, content],
                lambda program: lower_skeleton(skeleton, program, trees, exact_tokens=exact),
            )
            is_open = skeleton.is_open_document()
            return Repeats(ANYTHING).prevented(automaton, self.vocabulary) if is_open else automaton

        spans = list(enumerate(skeleton.spans))
        closed = {index for index, span in spans if span.kind in ("enum", "number", "boolean")}
        paths = {tree.path.removesuffix("[]") for tree in trees.in_use()} if trees else set()
        bound = {index for index, span in spans if {span.key, f"parameters.{span.key}"} & paths}
        first, drawn = skeleton.collapse().spans[:1], frozenset(bound if sampled else ())
        return Constraint(
            self.vocabulary,
            language(True),
            _json_or_text,
            skeleton,
            Spans(frozenset((closed | bound) - drawn), drawn, len(spans)),
            any_spelling=language(False) if trees else None,
            trigger=first[0].value or "" if first and first[0].kind == "literal" else "",
            has_fields=True,
        )

    def _token_tree(self, trees: TokenTreePayload, *, sampled: bool) -> Constraint:
        def language(exact: bool) -> Language:
            return self.languages.automaton(
                ["tree", exact, trees.to_json()],
                lambda program: lower_token_tree(trees, program, exact_tokens=exact),
            )

        names = tuple(leaf.name for tree in trees.in_use() for leaf in tree.leaves)
        free = frozenset({FREE_SPAN})
        spans = Spans(sampled=free) if sampled else Spans(argmax=free)
        return Constraint(
            self.vocabulary, language(True), str, names, spans, any_spelling=language(False)
        )
