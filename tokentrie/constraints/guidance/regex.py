"""Compiles `regex=`, which runs on llguidance."""

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints._program import END
from tokentrie.constraints.guidance.lockstep import LockstepLanguage
from tokentrie.constraints.guidance.patterns import terminal
from tokentrie.constraints.json_rules import TEXT, new_program
from tokentrie.constraints.matcher import FREE_SPAN, Language
from tokentrie.errors import ConstraintError


def compile_regex(pattern: str, vocabulary: Vocabulary) -> Language:
    """The whole answer must match `pattern`."""
    if not isinstance(pattern, str):
        raise ConstraintError(f"regex must be a string, not {type(pattern).__name__}")
    program = new_program()
    any_text = Automaton(program, program.call(TEXT, END, FREE_SPAN), vocabulary)
    lark = f"start: ANSWER\nANSWER: {terminal(pattern, search=False)}"
    return LockstepLanguage(lark, any_text, vocabulary, local=False)
