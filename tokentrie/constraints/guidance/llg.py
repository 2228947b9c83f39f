"""All that calls llguidance, which is imported only when a constraint needs it."""

from __future__ import annotations

import json
import re
import threading
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Final, NamedTuple
from weakref import WeakKeyDictionary

from tokentrie._vocabulary import Vocabulary
from tokentrie.errors import ConstraintError, MissingDependencyError
from tokentrie.interrupts import checkpoint

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

# Without this option a mask holds only the first token of any text that is forced.
_OPTIONS: Final = '%llguidance {"no_forcing": true}\n'
_MAX_ITEMS_IN_ROW: Final = 50_000  # Each optional key that may come next takes a few.
_MAX_ITEMS_IN_STEP: Final = 1_000_000
_LEXER_FUEL_IN_STEP: Final = 2_000_000
_MAX_LEXER_STATES: Final = 100_000  # Each takes 1 to 2 KB.
_MAX_MESSAGE: Final = 300

_tokenizers: Final[WeakKeyDictionary[Vocabulary, LLTokenizer]] = WeakKeyDictionary()
_tokenizers_lock: Final = threading.Lock()


class NoTextError(ConstraintError):
    """The grammar is well formed, but matches nothing."""


def _library() -> ModuleType:
    try:
        import llguidance
    except ImportError as error:
        raise MissingDependencyError(
            "regular expressions, and schemas with bounds, lengths, patterns or formats, need "
            "llguidance: pip install llguidance"
        ) from error
    return llguidance


def _new_tokenizer(pieces: list[bytes], end_tokens: tuple[int, ...]) -> LLTokenizer:
    """After `pieces` come a token for each byte, so that any text can be fed, and an end token."""
    pieces += [bytes([byte]) for byte in range(256)] + [b""]
    ends = [*end_tokens, len(pieces) - 1]
    source = SimpleNamespace(
        tokens=pieces, eos_token_id=ends[0], bos_token_id=None, special_token_ids=ends
    )
    library = _library()
    # With no forcing llguidance never encodes text, so `source` need not be callable.
    tokenizer: LLTokenizer = library.LLTokenizer(library.TokenizerWrapper(source), eos_token=ends)
    return tokenizer


def tokenizer_for(vocabulary: Vocabulary) -> LLTokenizer:
    with _tokenizers_lock:
        if vocabulary not in _tokenizers:
            pieces = list(map(vocabulary.piece, range(vocabulary.size)))
            for token in vocabulary.markers + vocabulary.end_tokens:
                pieces[token] = b""
            _tokenizers[vocabulary] = _new_tokenizer(pieces, vocabulary.end_tokens)
        return _tokenizers[vocabulary]


@cache
def _byte_tokenizer() -> LLTokenizer:
    return _new_tokenizer([], ())


def new_parser(tokenizer: LLTokenizer, lark: str) -> LLMatcher:
    library = _library()
    limits = library.LLParserLimits(
        max_items_in_row=_MAX_ITEMS_IN_ROW,
        step_max_items=_MAX_ITEMS_IN_STEP,
        step_lexer_fuel=_LEXER_FUEL_IN_STEP,
        max_lexer_states=_MAX_LEXER_STATES,
        verbose_errors=False,
    )
    parser: LLMatcher = library.LLMatcher(tokenizer, _OPTIONS + lark, log_level=0, limits=limits)
    if parser.is_error():
        raise _failure(parser)
    return parser


def _failure(parser: LLMatcher) -> ConstraintError:
    lines = parser.get_error().splitlines()
    if lines[0] == "NoExtensionBias":
        return NoTextError("no text satisfies the constraint")
    cause = next((line for line in lines if line.startswith("error: ")), lines[0])
    cause = re.sub(r"^(error: |at \d+\(\d+\): )", "", cause)  # A place in a text of our making.
    return ConstraintError(f"llguidance cannot enforce the constraint: {cause[:_MAX_MESSAGE]}")


def json_rule(schema: dict[str, object]) -> str:
    """The body of a rule that llguidance's own schema compiler writes."""
    return "%json " + json.dumps({**schema, "x-guidance": {"whitespace_flexible": False}})


def is_rule(body: str) -> bool:
    return body.startswith("%json")


def byte_cursor(body: str) -> Cursor:
    """Tries one terminal or `json_rule` alone, with bytes as tokens."""
    checkpoint()
    lark = f"start: {body}" if is_rule(body) else f"start: ALONE\nALONE: {body}"
    return Cursor(_byte_tokenizer(), lark)


class Step(NamedTuple):
    """The last link in a chain of tokens."""

    previous: Step | None
    tokens: list[int]
    depth: int
    total: int

    def then(self, tokens: list[int]) -> Step:
        return Step(self, tokens, self.depth + 1, self.total + len(tokens))


FIRST_STEP: Final = Step(None, [], 0, 0)


class Cursor:
    """Answers questions about any step by moving one parser there. Not thread-safe.

    The parser's lexer is built as it is used, so a cursor gets faster with use.
    """

    def __init__(self, tokenizer: LLTokenizer, lark: str) -> None:
        self._tokenizer, self._lark = tokenizer, lark
        self._restart()

    def _restart(self) -> None:
        # Not `deep_copy`: copies share a lexer, and with it the lexer's failure.
        self._parser = new_parser(self._tokenizer, self._lark)
        self._trail = [FIRST_STEP]

    def _seek(self, step: Step) -> LLMatcher:
        trail, parser = self._trail, self._parser
        if trail[-1] is step:
            return parser
        missing = []
        while step.previous and (step.depth >= len(trail) or trail[step.depth] is not step):
            missing.append(step)
            step = step.previous
        if trail[-1] is not step:
            parser.rollback(trail[-1].total - step.total)
            del trail[step.depth + 1 :]
        for step in reversed(missing):
            parser.consume_tokens(step.tokens)
            trail.append(step)
        return parser

    def _ask(self, step: Step, method: str, *arguments: object) -> Any:
        """A parser never leaves its error state, so one that hits a limit is replaced.

        The question is put twice, since earlier answers may have filled the lexer.
        """
        for _ in range(2):
            answer = getattr(self._seek(step), method)(*arguments)
            if not self._parser.is_error():
                return answer
            failed = self._parser
            self._restart()
        raise _failure(failed)

    def advance(self, step: Step, tokens: list[int]) -> Step | None:
        count = self._ask(step, "try_consume_tokens", tokens)
        if count:
            self._trail.append(step.then(tokens[:count]))
        return self._trail[-1] if count == len(tokens) else None

    def allows(self, step: Step, token: int) -> bool:
        return bool(self._ask(step, "validate_tokens", [token]))

    def bitmask(self, step: Step) -> bytes:
        return bytes(self._ask(step, "compute_bitmask"))

    def forced_bytes(self, step: Step) -> bytes:
        return bytes(self._ask(step, "compute_ff_bytes"))

    def is_accepting(self, step: Step) -> bool:
        return bool(self._ask(step, "is_accepting"))
