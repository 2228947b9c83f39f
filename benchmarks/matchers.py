"""The constraint engines behind one interface. Each is imported only when it is used."""

from __future__ import annotations

import ctypes
import functools
import importlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

from benchmarks.common import Json
from tokentrie.cache import DiskCache
from tokentrie.constraints.compiler import Compiler
from tokentrie.runtime.library import llama
from tokentrie.runtime.tokenizer import Tokenizer


class Source(NamedTuple):
    """What an engine is handed, untimed."""

    model: int
    pieces: list[bytes]
    end: int
    cache: Path


class Cursor(NamedTuple):
    mask: Callable[[], Any]
    advance: Callable[[int], object]


class Ours:
    def __init__(self, source: Source, stored: bool = False) -> None:
        disk = DiskCache(source.cache)
        self._compiler = Compiler(Tokenizer(source.model, b"benchmark", disk).vocabulary, disk)

    def compile(self, schema: Json) -> Any:
        return self._compiler.compile({"schema": schema}).language

    load = compile

    def save(self, compiled: Any) -> None:
        self._compiler.languages.save()

    def start(self, compiled: Any) -> Cursor:
        state = compiled.start()

        def advance(token: int) -> None:
            nonlocal state
            state = state.after(token)

        return Cursor(lambda: state.allowed(), advance)


class Peer:
    """A cursor's `mask` fills `bitmask`. With `stored`, the vocabulary is read from the cache."""

    package: str

    def __init__(self, source: Source, stored: bool = False, **options: Any) -> None:
        self.library: Any = importlib.import_module(self.package)
        self.bitmask = np.zeros((1, (len(source.pieces) + 31) // 32), np.int32)
        self.file = source.cache / "compiled"
        self.set_up(source, stored, **options)

    set_up: Callable[..., None]


class LLGuidance(Peer):
    package = "llguidance"

    def set_up(self, source: Source, stored: bool) -> None:
        self._tokenizer = self.library.LLTokenizer.from_llamacpp(
            tokens=[piece or b"\xff<%d>" % token for token, piece in enumerate(source.pieces)],
            vocab_ptr=llama.llama_model_get_vocab(source.model),
            tokenize_fptr=ctypes.cast(llama.llama_cpp._lib.llama_tokenize, ctypes.c_void_p).value,
            eos_token=source.end,
        )

    def compile(self, schema: Json) -> Any:
        layout = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
        grammar = self.library.LLMatcher.grammar_from_json_schema(schema, defaults=layout)
        return self.library.LLMatcher(self._tokenizer, grammar)

    load = compile

    def save(self, compiled: Any) -> None:
        """It has no stored form."""

    def start(self, compiled: Any) -> Cursor:
        compiled.reset()  # keeps the lexer states that it has built
        where = self.bitmask.ctypes.data, self.bitmask.nbytes
        mask = functools.partial(compiled.unsafe_compute_mask_ptr, *where)
        return Cursor(mask, compiled.consume_token)


class XGrammar(Peer):
    package = "xgrammar"

    def set_up(self, source: Source, stored: bool, dynamic: bool = False) -> None:
        kind, self._vocabulary_file = self.library.TokenizerInfo, source.cache / "vocabulary"
        if stored:
            self._info = kind.deserialize_json(self._vocabulary_file.read_text())
        else:
            self._info = kind(source.pieces, stop_token_ids=[source.end])
        self._compiler = self.library.GrammarCompiler(
            self._info, enable_dynamic_compilation=dynamic
        )

    def compile(self, schema: Json) -> Any:
        return self._compiler.compile_json_schema(json.dumps(schema), any_whitespace=False)

    def save(self, compiled: Any) -> None:
        self._vocabulary_file.write_text(self._info.serialize_json())
        self.file.write_text(compiled.serialize_json())

    def load(self, schema: Json) -> Any:
        return self.library.CompiledGrammar.deserialize_json(self.file.read_text(), self._info)

    def start(self, compiled: Any) -> Cursor:
        matcher = self.library.GrammarMatcher(compiled)
        mask = functools.partial(matcher.fill_next_token_bitmask, self.bitmask)
        return Cursor(mask, matcher.accept_token)


class GLRMask(Peer):
    package = "glrmask"

    def set_up(self, source: Source, stored: bool, strategy: str = "AUTO") -> None:
        pieces = {token: piece for token, piece in enumerate(source.pieces) if piece}
        self._vocabulary = self.library.Vocab.from_id_to_bytes(pieces)
        self._strategy = getattr(self.library.MaskStrategy, strategy)

    def compile(self, schema: Json) -> Any:
        grammar = self.library.Grammar.from_json_schema(schema)
        return grammar.compile(self._vocabulary, mask_strategy=self._strategy)

    def save(self, compiled: Any) -> None:
        self.file.write_bytes(compiled.save())

    def load(self, schema: Json) -> Any:
        return self.library.Constraint.load(self.file.read_bytes(), self._vocabulary)

    def start(self, compiled: Any) -> Cursor:
        state = compiled.start()
        return Cursor(functools.partial(state.fill_mask, self.bitmask[0]), state.commit_token)


ENGINES: Final[dict[str, Callable[..., Any]]] = {
    "tokentrie": Ours,
    "llguidance": LLGuidance,
    "xgrammar": XGrammar,
    "xgrammar-dynamic": functools.partial(XGrammar, dynamic=True),
    "glrmask": GLRMask,
    "glrmask-trie": functools.partial(GLRMask, strategy="TOKEN_TRIE"),
}
