"""Compiles the constraints that need llguidance."""

from tokentrie._automaton import Automaton
from tokentrie._program import END
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.guided_matcher import GuidedLanguage
from tokentrie.constraints.json_rules import TEXT, new_program
from tokentrie.constraints.matcher import FREE_SPAN, Language
from tokentrie.constraints.patterns import terminal
from tokentrie.constraints.schema_grammar import SchemaGrammar
from tokentrie.constraints.schema_lowering import Lowering
from tokentrie.constraints.schema_reader import read_schema
from tokentrie.constraints.shapes import Shape
from tokentrie.errors import ConstraintError


def compile_schema(schema: object, vocabulary: Vocabulary) -> Language:
    """Asks llguidance at every position, even where `schema_language` would not need to."""
    shape, program = read_schema(schema), new_program()
    automaton = Automaton(program, Lowering(shape, program).entry, vocabulary)
    return compile_shape(shape, automaton, vocabulary, local=False)


def compile_shape(
    shape: Shape, automaton: Automaton, vocabulary: Vocabulary, *, local: bool
) -> Language:
    grammar = SchemaGrammar(shape)
    try:
        return GuidedLanguage(grammar.lark, automaton, vocabulary, local=local)
    except ConstraintError:
        grammar.blame_keyword()
        raise


def compile_regex(pattern: str, vocabulary: Vocabulary) -> Language:
    """The whole answer must match `pattern`."""
    if not isinstance(pattern, str):
        raise ConstraintError(f"regex must be a string, not {type(pattern).__name__}")
    program = new_program()
    any_text = Automaton(program, program.call(TEXT, END, FREE_SPAN), vocabulary)
    lark = f"start: ANSWER\nANSWER: {terminal(pattern, search=False)}"
    return GuidedLanguage(lark, any_text, vocabulary, local=False)
