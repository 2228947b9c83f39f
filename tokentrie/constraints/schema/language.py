"""Picks the matcher for a JSON Schema."""

import json
from functools import cached_property
from typing import Self

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.payload import as_json
from tokentrie.constraints.repeats.entry_rules import Repeats
from tokentrie.constraints.schema.keywords import QUOTE
from tokentrie.constraints.schema.lowering import Lowering
from tokentrie.constraints.schema.quotes import Quotable
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.schema.shapes import Shape
from tokentrie.errors import ConstraintError


class Reading:
    """A schema's shape, and what is worked out from it once for all requests."""

    def __init__(self, shape: Shape, quoting: object = None) -> None:
        self.shape, self.quoting = shape, quoting
        """`quoting` is the schema, if it has quotes and so is read again for each text."""

    @classmethod
    def of(cls, schema: object, quotable: Quotable | None = None) -> Self:
        shape, text = read_schema(schema, quotable), as_json(schema)
        return cls(shape, json.loads(text) if f'"{QUOTE}": true' in text else None)

    def shape_for(self, quotable: Quotable) -> Shape:
        return read_schema(self.quoting, quotable) if self.quoting else self.shape

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.shape)


def shape_language(shape: Shape, vocabulary: Vocabulary) -> Language:
    """Allows repeats. Our automaton if it can enforce the rest, else llguidance beside it."""
    program = new_program()
    lowering = Lowering(shape, program)
    automaton = Automaton(program, lowering.entry, vocabulary)
    if lowering.exact:
        return automaton
    return compile_shape(shape, automaton, vocabulary, local=lowering.local)


def compile_shape(
    shape: Shape, automaton: Automaton, vocabulary: Vocabulary, *, local: bool
) -> Language:
    from tokentrie.constraints.guidance.lockstep import LockstepLanguage
    from tokentrie.constraints.guidance.schema_grammar import SchemaGrammar

    grammar = SchemaGrammar(shape)
    try:
        return LockstepLanguage(grammar.lark, automaton, vocabulary, local=local)
    except ConstraintError:
        grammar.blame_keyword()
        raise
