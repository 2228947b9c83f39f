"""Compiles `regex=`, which runs on llguidance."""

from tokentrie._automaton import Automaton
from tokentrie._program import END
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.guided_matcher import GuidedLanguage
from tokentrie.constraints.json_rules import TEXT, new_program
from tokentrie.constraints.matcher import FREE_SPAN, Language
from tokentrie.constraints.patterns import terminal
from tokentrie.errors import ConstraintError


def compile_regex(pattern: str, vocabulary: Vocabulary) -> Language:
    """The whole answer must match `pattern`."""
    if not isinstance(pattern, str):
        raise ConstraintError(f"regex must be a string, not {type(pattern).__name__}")
    program = new_program()
    any_text = Automaton(program, program.call(TEXT, END, FREE_SPAN), vocabulary)
    lark = f"start: ANSWER\nANSWER: {terminal(pattern, search=False)}"
    return GuidedLanguage(lark, any_text, vocabulary, local=False)
