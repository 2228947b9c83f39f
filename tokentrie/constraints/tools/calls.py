"""The `Matcher` for one or more calls: the transducer's paths, walked against the vocabulary."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._trie import Trie
from tokentrie.constraints.matcher import NO_SPAN, after_tokens, place_of, union
from tokentrie.constraints.tools import transducer
from tokentrie.constraints.tools.spelling import Spelling, tokens_of
from tokentrie.constraints.tools.syntax import Syntax
from tokentrie.constraints.tools.transducer import (
    END,
    FIRST_TOKEN,
    Either,
    Paths,
    Tools,
    read,
    step,
)
from tokentrie.interrupts import checkpoint

_KEPT_POSITIONS: Final = 512
_LONGEST_TAIL: Final = 16  # bytes at the end of a forced text that one token may cover


class _Known:
    """What has been worked out about a position."""

    allowed: TokenSet | None = None
    run: tuple[int, ...] | None = None


class Calls:
    """A `Language`."""

    def __init__(self, spelling: Spelling, tools: Tools, *, several: bool) -> None:
        self.spelling, self.tools, self.several = spelling, tools, several
        syntaxes = (Syntax(form, spelling.symbols) for form in spelling.forms)
        entry = Either([syntax.calls([*tools], several=several) for syntax in syntaxes])
        self._first = transducer.start(entry, tools)
        self._known = lru_cache(_KEPT_POSITIONS)(lambda _: _Known())

    def start(self) -> CallMatcher:
        return CallMatcher(self, self._first)

    def known(self, paths: Paths) -> _Known:
        places = [place_of(path.arguments) if path.arguments else () for path in paths]
        if None in places:
            return _Known()
        return self._known((*places, *(path[:2] for path in paths)))


class CallMatcher:
    def __init__(self, language: Calls, paths: Paths) -> None:
        self._language, self._spelling = language, language.spelling
        self.written = os.path.commonprefix([path.written for path in paths]) or b""  # noqa: RUF071
        """The transducer's output that the last step settled."""
        if settled := len(self.written):
            paths = tuple(path._replace(written=path.written[settled:]) for path in paths)
        self._paths = paths

    @cached_property
    def _known(self) -> _Known:
        return self._language.known(self._paths)

    @property
    def has_begun(self) -> bool:
        """Whether the text has reached the arguments of a call."""
        return bool(self.written) or any(path.written for path in self._paths)

    @property
    def may_end(self) -> bool:
        return any(path.node is END for path in self._paths)

    @property
    def finished(self) -> bool:
        return self.may_end and not any(_moves(self._paths))

    @property
    def span(self) -> int:
        copying = (path.arguments for path in self._paths if path.node.unusual)
        return max((each.span for each in copying if each), default=NO_SPAN)

    def allowed(self) -> TokenSet:
        if self._known.allowed is None:
            self._known.allowed = self._find_allowed()
        return self._known.allowed

    def _find_allowed(self) -> TokenSet:
        """Where text is copied, most tokens mean the same in JSON, and its matcher knows them."""
        paths, vocabulary = self._paths, self._spelling.vocabulary
        tokens = {*vocabulary.end_tokens} if self.may_end else set()
        tokens |= {s - FIRST_TOKEN for path in paths for s in path.node.edges if s >= FIRST_TOKEN}
        usual = []
        for node, _, arguments, *_ in paths:
            if node.unusual and arguments:
                unusual = self._spelling.unusual(node.unusual)
                usual.append(arguments.allowed() - unusual.members)
                tokens.update(unusual.tokens[index] for index in _walk(unusual.trie, 0, paths))
        if others := tuple(path for path in paths if not path.node.unusual):
            found = _walk(vocabulary.trie, 0, others)
            is_all = len(others) == len(paths)
            tokens.update(each for each in found if is_all or read(paths, vocabulary.piece(each)))
        return union([TokenSet(tokens, vocabulary.size), *usual], vocabulary.size)

    def after(self, token: int) -> CallMatcher | None:
        vocabulary = self._spelling.vocabulary
        is_text = 0 <= token < vocabulary.size and token not in vocabulary.markers
        return self._past((is_text and vocabulary.piece(token)) or [FIRST_TOKEN + token])

    def after_bytes(self, data: bytes) -> CallMatcher | None:
        """Here the name of a special token may stand for it."""
        return self._past(self._spelling.symbols(data)) or self._past(data)

    def _past(self, symbols: Sequence[int]) -> CallMatcher | None:
        paths = read(self._paths, symbols)
        return CallMatcher(self._language, paths) if paths else None

    def forced_run(self) -> tuple[tuple[int, ...], CallMatcher]:
        if self._known.run is None:
            self._known.run = self._find_run()
        end = after_tokens(self, self._known.run)
        assert isinstance(end, CallMatcher)
        return self._known.run, end

    def _find_run(self) -> tuple[int, ...]:
        paths, symbols, vocabulary = self._paths, [], self._spelling.vocabulary
        while not any(path.node is END for path in paths):
            if len(moves := list(islice(_moves(paths), 2))) != 1:
                break
            symbols.append(moves[0][0])
            paths = moves[0][1]
        special = [at for at, symbol in enumerate(symbols, 1) if symbol >= FIRST_TOKEN]
        text = bytes(symbols[(last := max(special, default=0)) :])
        tail = vocabulary.tokenize_start(text, self._settled_length(text, paths))
        return (*tokens_of(symbols[:last], vocabulary), *tail)

    def _settled_length(self, text: bytes, after: Paths) -> int:
        """How much of `text` lies before any legal token that could run past its end."""
        trie = self._spelling.vocabulary.trie
        for start in range(max(0, len(text) - _LONGEST_TAIL), len(text)):
            node = 0
            for byte in text[start:]:
                if (node := trie.child(node, byte)) < 0:
                    break
            if node >= 0 and next(_walk(trie, node, after), None) is not None:
                return start
        return len(text)


def _moves(paths: Paths) -> Iterator[tuple[int, Paths]]:
    """Each symbol that may come next, and the paths after it."""
    symbols: set[int] = set()
    for node, _, arguments, *_ in paths:
        for symbol, (json, _) in node.edges.items():
            is_legal = not json or (arguments and arguments.after_bytes(json))
            if is_legal and symbol not in symbols and (after := step(paths, symbol)):
                symbols.add(symbol)
                yield symbol, after


def _walk(trie: Trie, top: int, paths: Paths) -> Iterator[int]:
    """The values below `top` whose further bytes are legal."""
    stack = [(top, paths)]
    while stack:
        checkpoint()
        parent, paths = stack.pop()
        only = paths[0].node.edges if len(paths) == 1 else None
        for node in trie.children(parent):
            symbol = trie.symbol(node)
            if (only is None or symbol in only) and (after := step(paths, symbol)):
                if (value := trie.value(node)) >= 0:
                    yield value
                stack.append((node, after))
