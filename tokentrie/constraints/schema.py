"""Picks the matcher for a JSON Schema."""

from tokentrie._automaton import Automaton
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.guided_matcher import GuidedLanguage
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.schema_grammar import SchemaGrammar
from tokentrie.constraints.schema_lowering import Lowering
from tokentrie.constraints.schema_reader import read_schema
from tokentrie.constraints.shapes import Shape
from tokentrie.errors import ConstraintError


def schema_language(schema: object, vocabulary: Vocabulary) -> Language:
    """Our automaton if it can enforce the whole schema, else llguidance beside it."""
    shape, program = read_schema(schema), new_program()
    lowering = Lowering(shape, program)
    automaton = Automaton(program, lowering.entry, vocabulary)
    if lowering.exact:
        return automaton
    return compile_shape(shape, automaton, vocabulary, local=lowering.local)


def compile_shape(
    shape: Shape, automaton: Automaton, vocabulary: Vocabulary, *, local: bool
) -> Language:
    grammar = SchemaGrammar(shape)
    try:
        return GuidedLanguage(grammar.lark, automaton, vocabulary, local=local)
    except ConstraintError:
        grammar.blame_keyword()
        raise
