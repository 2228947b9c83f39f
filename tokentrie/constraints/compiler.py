"""Turns the constraint keywords of a request into a `Constraint`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.cache import DiskCache, MemoryCache, content_key
from tokentrie.constraints import json_rules
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.cache import Descriptors
from tokentrie.constraints.constraint import Constraint, undescribed
from tokentrie.constraints.guidance.regex import compile_regex
from tokentrie.constraints.matcher import FREE_SPAN, NO_SPAN, Language
from tokentrie.constraints.payload import as_json, expect, items
from tokentrie.constraints.repeats.no_repeats import Repeats
from tokentrie.constraints.schema.language import Reading, shape_language
from tokentrie.constraints.schema.shapes import ANYTHING
from tokentrie.constraints.skeleton.lowering import lower_skeleton, lower_token_tree
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.constraints.tools.call_or_answer import CallOrAnswer
from tokentrie.constraints.tools.definitions import (
    CALL_OPENING,
    call_shape,
    callable_tools,
    load_tools,
    read_call,
    read_parameters,
)
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.constraints.wrappers import Labelled, Prefixed
from tokentrie.errors import ConstraintError
from tokentrie.prompting import wording

MAX_CHOICES: Final = 200_000

_COMBINATIONS: Final = (
    {"constraint"},
    {"schema", "tools", "tool_choice"},
    {"choices"},
    {"regex"},
    {"skeleton", "token_tree", "tree_mode"},
    {"harness", "token_tree", "tree_mode"},
    {"skeleton", "harness", "grammar"},
)


def go_together(given: Mapping[str, Any]) -> bool:
    return any(given.keys() <= allowed for allowed in _COMBINATIONS)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class Compiler:
    def __init__(self, vocabulary: Vocabulary, disk: DiskCache) -> None:
        self.vocabulary = vocabulary
        self.descriptors = Descriptors(vocabulary, disk)
        self._schemas: MemoryCache[Reading] = MemoryCache()
        self._calls: MemoryCache[tuple[Reading, dict[str, Reading]]] = MemoryCache()

    def compile(self, given: Mapping[str, Any]) -> Constraint:
        """`given` holds no None values."""
        if not go_together(given):
            raise ConstraintError(f"{' and '.join(sorted(given))} cannot be used together")
        if "constraint" in given:
            constraint = expect(given["constraint"], Constraint, "constraint")
            if constraint.vocabulary.digest != self.vocabulary.digest:
                raise ConstraintError("the constraint was compiled for another model")
            return constraint
        if "tools" in given or "tool_choice" in given:
            return self._tools(**given)
        if "schema" in given:
            return self._schema(given["schema"])
        if "choices" in given:
            return self._choices(given["choices"])
        if "regex" in given:
            return self._regex(expect(given["regex"], str, "regex"))
        return self._eliza(**given) if given else self.free_text()

    def free_text(self) -> Constraint:
        def lower(program: Program) -> int:
            loop = program.placeholder()
            markers = [program.tokens([token], loop) for token in self.vocabulary.markers]
            program.define(loop, program.call(json_rules.TEXT, program.either([END, *markers])))
            return program.call(loop, END, FREE_SPAN)

        return Constraint(
            self.vocabulary, self.descriptors.automaton("text", lower), is_free_text=True
        )

    def _read(self, schema: object) -> tuple[str, Reading]:
        """A digest of the schema, and its reading."""
        key = content_key(as_json(schema))
        return key.hex(), self._schemas.get_or_build(key, lambda: Reading.of(schema))

    def _language(self, digest: str, reading: Reading) -> Language:
        language = self.descriptors.get(
            ["shape", digest], lambda: shape_language(reading.shape, self.vocabulary)
        )
        return reading.repeats.prevented(language, self.vocabulary)

    def _schema(self, source: object) -> Constraint:
        typed = typed_schema(source)
        digest, reading = self._read(typed.schema)
        return Constraint(
            self.vocabulary,
            self._language(digest, reading),
            typed.load,
            partial(wording.of_schema, reading),
            argmax_spans=frozenset({NO_SPAN}),
            trigger={"object": "{", "array": "["}.get(str(typed.schema.get("type")), ""),
            has_fields=True,
        )

    def _tools(
        self, tools: object = (), tool_choice: object = "auto", schema: object = None
    ) -> Constraint:
        named = load_tools(tools)
        plain = self.free_text() if schema is None else self._schema(schema)
        if not (offered := callable_tools(named, tool_choice)):
            return plain
        is_optional = tool_choice == "auto"
        answer = None if schema is None else self._read(typed_schema(schema).schema)[1]
        schemas = {name: tool.parameters.schema for name, tool in named.items()}
        key = content_key(as_json([[tool.name for tool in offered], schemas]))

        def read() -> tuple[Reading, dict[str, Reading]]:
            parameters = read_parameters(named, offered)
            return Reading(call_shape(offered, parameters)), parameters

        calls, parameters = self._calls.get_or_build(key, read)
        bodies = self._language(f"calls {key.hex()}", calls)
        return dataclasses.replace(
            plain if is_optional else Constraint(self.vocabulary, plain.language),
            language=CallOrAnswer(
                Prefixed(CALL_OPENING, bodies, self.vocabulary),
                plain.language if is_optional else None,
                self.vocabulary,
            ),
            argmax_spans=frozenset({NO_SPAN}),
            trigger="",
            describe=undescribed,
            read_call=partial(read_call, named),
            describe_tools=partial(wording.of_tools, named.values(), parameters, answer),
        )

    def _choices(self, source: object) -> Constraint:
        choices = checked_choices(source)

        def lower(program: Program) -> int:
            names = [program.text(choice.encode(), END) for choice in choices]
            return program.call(program.either(names), END, FREE_SPAN)

        language = self.descriptors.automaton(["choices", choices], lower)
        return Constraint(
            self.vocabulary,
            language,
            str,
            partial(wording.of_choices, choices),
            choices=choices,
        )

    def _regex(self, pattern: str) -> Constraint:
        language = self.descriptors.get(
            ["regex", pattern], lambda: compile_regex(pattern, self.vocabulary)
        )
        return Constraint(self.vocabulary, language, str, partial(wording.of_regex, pattern))

    def _eliza(
        self,
        skeleton: object = None,
        harness: object = None,
        grammar: object = None,
        token_tree: object = None,
        tree_mode: object = 0,
    ) -> Constraint:
        """The call's grammar wins over the harness's, and that over any skeleton."""
        sources = [grammar]
        if harness is not None:
            from tokentrie.eliza.harness import HarnessSchema

            loaded = HarnessSchema.load(harness)
            skeleton, sources = loaded.skeleton, [grammar, loaded.grammar]
        texts = [expect(source, str, "grammar") for source in sources if source is not None]
        source = next((text for text in texts if text.strip()), None)
        if tree_mode not in (0, 1):
            raise ConstraintError("tree_mode must be 0 (greedy) or 1 (sampled)")
        trees = (
            None if token_tree is None else TokenTreePayload.load(token_tree).check(self.vocabulary)
        )
        if skeleton is not None:
            spans = self._skeleton(Skeleton.load(skeleton), trees, sampled=tree_mode == 1)
            if source is None:
                return spans
            language = Labelled(self._grammar(source), spans.any_spelling or spans.language)
            return dataclasses.replace(spans, language=language, any_spelling=None)
        if trees is not None:
            return self._token_tree(trees, sampled=tree_mode == 1)
        if source is None:
            raise ConstraintError(
                "the grammar is empty" if texts else "tree_mode needs a token_tree"
            )
        return Constraint(self.vocabulary, self._grammar(source), has_fields=True)

    def _grammar(self, source: str) -> Language:
        from tokentrie.constraints.gbnf.lowering import compile_gbnf

        return self.descriptors.get(["gbnf", source], lambda: compile_gbnf(source, self.vocabulary))

    def _skeleton(
        self, skeleton: Skeleton, trees: TokenTreePayload | None, *, sampled: bool
    ) -> Constraint:
        content = [[span.to_json() for span in skeleton.spans], trees and trees.to_json()]

        def language(exact: bool) -> Language:
            automaton = self.descriptors.automaton(
                ["skeleton", exact, content],
                lambda program: lower_skeleton(skeleton, program, trees, exact_tokens=exact),
            )
            is_open = skeleton.is_open_document()
            return Repeats(ANYTHING).prevented(automaton, self.vocabulary) if is_open else automaton

        spans = list(enumerate(skeleton.spans))
        closed = {index for index, span in spans if span.kind in ("enum", "number", "boolean")}
        paths = {tree.path.removesuffix("[]") for tree in trees.in_use()} if trees else set()
        bound = {index for index, span in spans if {span.key, f"parameters.{span.key}"} & paths}
        first = skeleton.collapse().spans[:1]
        return Constraint(
            self.vocabulary,
            language(True),
            _json_or_text,
            partial(wording.of_skeleton, skeleton),
            argmax_spans=frozenset(closed - bound if sampled else closed | bound),
            sampled_spans=frozenset(bound if sampled else ()),
            span_count=len(spans),
            any_spelling=language(False) if trees else None,
            trigger=first[0].value or "" if first and first[0].kind == "literal" else "",
            has_fields=True,
        )

    def _token_tree(self, trees: TokenTreePayload, *, sampled: bool) -> Constraint:
        def language(exact: bool) -> Language:
            return self.descriptors.automaton(
                ["tree", exact, trees.to_json()],
                lambda program: lower_token_tree(trees, program, exact_tokens=exact),
            )

        names = [leaf.name for tree in trees.in_use() for leaf in tree.leaves]
        return Constraint(
            self.vocabulary,
            language(True),
            str,
            partial(wording.of_choices, names),
            argmax_spans=frozenset(() if sampled else {FREE_SPAN}),
            sampled_spans=frozenset({FREE_SPAN} if sampled else ()),
            any_spelling=language(False),
        )


def checked_choices(source: object) -> tuple[str, ...]:
    """In order, without repeats."""
    choices: Sequence[str] = items(source, "choices")
    if not 0 < len(choices) <= MAX_CHOICES:
        raise ConstraintError(
            f"choices must hold from 1 to {MAX_CHOICES} strings, not {len(choices)}"
        )
    return tuple(dict.fromkeys(expect(choice, str, "each choice") for choice in choices))
