"""All that calls llguidance, which is imported only when a constraint needs it."""

from __future__ import annotations

import threading
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Final, NamedTuple
from weakref import WeakKeyDictionary

from tokentrie._vocabulary import Vocabulary
from tokentrie.errors import ConstraintError, MissingDependencyError

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

# Without this option a mask holds only the first token of any text that is forced.
_OPTIONS: Final = '%llguidance {"no_forcing": true}\n'
_MAX_ITEMS_IN_ROW: Final = 50_000  # Each optional key that may come next takes a few.
_MAX_ITEMS_IN_STEP: Final = 1_000_000
_LEXER_FUEL_IN_STEP: Final = 2_000_000
_MAX_MESSAGE: Final = 300

_tokenizers: Final[WeakKeyDictionary[Vocabulary, LLTokenizer]] = WeakKeyDictionary()
_tokenizers_lock: Final = threading.Lock()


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
def byte_tokenizer() -> LLTokenizer:
    return _new_tokenizer([], ())


def new_parser(tokenizer: LLTokenizer, lark: str) -> LLMatcher:
    library = _library()
    limits = library.LLParserLimits(
        max_items_in_row=_MAX_ITEMS_IN_ROW,
        step_max_items=_MAX_ITEMS_IN_STEP,
        step_lexer_fuel=_LEXER_FUEL_IN_STEP,
        verbose_errors=False,
    )
    parser: LLMatcher = library.LLMatcher(tokenizer, _OPTIONS + lark, log_level=0, limits=limits)
    if parser.is_error():
        raise _failure(parser)
    return parser


def _failure(parser: LLMatcher) -> ConstraintError:
    lines = parser.get_error().splitlines()
    cause = next((line for line in lines if line.startswith("error: ")), lines[0])
    return ConstraintError(f"llguidance cannot enforce the constraint: {cause[:_MAX_MESSAGE]}")


def accepts(lark: str, text: str) -> bool:
    parser, data = new_parser(byte_tokenizer(), lark), list(text.encode())
    accepted = parser.try_consume_tokens(data) == len(data) and parser.is_accepting()
    if parser.is_error():
        raise _failure(parser)
    return accepted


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

    def __init__(self, unused_parser: LLMatcher) -> None:
        self._unused_parser = unused_parser
        self._restart()

    def _restart(self) -> None:
        self._parser = self._unused_parser.deep_copy()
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

    def _check(self) -> None:
        """A parser never leaves its error state, so one that hit a limit is replaced."""
        if self._parser.is_error():
            failure = _failure(self._parser)
            self._restart()
            raise failure

    def advance(self, step: Step, tokens: list[int]) -> Step | None:
        count = self._seek(step).try_consume_tokens(tokens)
        self._check()
        if count:
            self._trail.append(step.then(tokens[:count]))
        return self._trail[-1] if count == len(tokens) else None

    def bitmask(self, step: Step) -> bytes:
        bitmask = self._seek(step).compute_bitmask()
        self._check()
        return bitmask

    def forced_bytes(self, step: Step) -> bytes:
        forced = self._seek(step).compute_ff_bytes()
        self._check()
        return forced

    def is_accepting(self, step: Step) -> bool:
        accepting = self._seek(step).is_accepting()
        self._check()
        return accepting
