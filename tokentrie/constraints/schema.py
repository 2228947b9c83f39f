"""Picks the matcher for a JSON Schema."""

from tokentrie._automaton import Automaton
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.guidance import compile_shape
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.schema_lowering import Lowering
from tokentrie.constraints.schema_reader import read_schema


def schema_language(schema: object, vocabulary: Vocabulary) -> Language:
    """Our automaton if it can enforce the whole schema, else llguidance beside it."""
    shape, program = read_schema(schema), new_program()
    lowering = Lowering(shape, program)
    automaton = Automaton(program, lowering.entry, vocabulary)
    if lowering.exact:
        return automaton
    return compile_shape(shape, automaton, vocabulary, local=lowering.local)
