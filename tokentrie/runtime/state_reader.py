"""Reads a model's inner states for short texts, in a llama.cpp context of its own."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from tokentrie.errors import ModelError
from tokentrie.kernels import _graph
from tokentrie.runtime import _tap, ggml
from tokentrie.runtime.library import llama, take_errors
from tokentrie.runtime.model import Model
from tokentrie.runtime.threads import ThreadPool
from tokentrie.runtime.tokenizer import Tokenizer, plain_tokens

LAST: Final = -1
"""As a layer of an encoder: its output."""

_PASS_TOKENS: Final = 256
_PASS_TEXTS: Final = 16


class StateReader:
    """For a language model if it has its `tokenizer`, and otherwise for an encoder."""

    def __init__(self, model: Model, threads: int, tokenizer: Tokenizer | None = None) -> None:
        self.model, self._is_encoder = model, tokenizer is None
        self.depth: int = llama.llama_model_n_layer(model.pointer)
        self.last_layer = self.depth - (1 if self._is_encoder else 2)
        """A language model's very last computes only the tokens that logits are wanted for."""
        self.width: int = llama.llama_model_n_embd(model.pointer)
        self.most_tokens = min(_PASS_TOKENS, model.trained_context or _PASS_TOKENS)
        self.most_texts = _PASS_TEXTS if model.rolls_back else 1
        self._vocabulary = vocabulary = llama.llama_model_get_vocab(model.pointer)
        self.spell: Callable[[str], list[int]]
        """The tokens of plain text."""
        if tokenizer:
            line = tokenizer.continuation("\n")
            self.opening, self.closing = tokenizer.bos + line, line
            self.spell = tokenizer.continuation
        else:
            self.spell = functools.partial(plain_tokens, vocabulary)
            frame = plain_tokens(vocabulary, "", framed=True) or self.spell(".") * 2
            self.opening, self.closing = frame[:1], frame[-1:]
        self._hook = model.kernels.hook(threads, copies=model.copies)
        functions = map(ggml.address, ("ggml_get_name", "ggml_nbytes", "ggml_backend_tensor_get"))
        hook = (_graph.CALLBACK, self._hook.address) if self._hook else (0, 0)
        self._tap = _tap.Tap((next(functions), next(functions), next(functions)), *hook)
        # Another backend would go on to pick experts by numbers that were never computed.
        has_experts = int(model.metadata("{}.expert_count") or 0) > 0
        self._stops = not self._is_encoder and not (
            has_experts and (model.on_gpu or model.uses_blas)
        )
        self._pointer: int | None = None
        self._pool = ThreadPool(threads)

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(256)
        size = llama.llama_token_to_piece(self._vocabulary, token, buffer, len(buffer), 0, False)
        return buffer.raw[: max(size, 0)]

    @property
    def kernels(self) -> tuple[str, ...]:
        ran = self._hook.ran if self._hook else ()
        return tuple(f"{name}-{self.model.kernels.instruction_set}" for name in ran)

    def read(
        self, texts: Sequence[NDArray[np.int32]], layers: Sequence[int], threads: int
    ) -> NDArray[np.float32]:
        """One pass. Returns layers by tokens by width. `layers` are in the order that they run."""
        context, count = self._pointer or self._open(), sum(map(len, texts))
        assert len(texts) <= self.most_texts
        assert count <= self.most_tokens
        self._tokens[:count] = np.concatenate(texts)
        self._positions[:count] = [position for text in texts for position in range(len(text))]
        self._members[:count] = np.repeat(self._addresses[: len(texts)], [*map(len, texts)])
        self._batch.n_tokens = count
        node = b"ffn_inp-%d" if self._is_encoder else b"l_out-%d"
        names = tuple(node % layer for layer in layers if layer != LAST)
        states = np.empty((len(layers), count, self.width), np.float32)
        self._tap.begin_pass(names, states, self._stops)
        if self._hook:
            self._hook.begin_pass(())
        if memory := llama.llama_get_memory(context):
            llama.llama_memory_clear(memory, False)
        self._pool.lend(context, threads)
        with self.model.file.reading():
            status = llama.llama_decode(context, self._batch)  # which encodes, without a cache
        if status:
            raise ModelError(f"llama.cpp could not read a text (status {status}): {take_errors()}")
        if self._tap.copied < len(names):
            raise ModelError(f"llama.cpp does not show the layers of {self.model.path}")
        if LAST in layers:
            ctypes.memmove(
                states[-1].ctypes.data, llama.llama_get_embeddings(context), states[-1].nbytes
            )
        if not np.isfinite(states).all():
            raise ModelError(f"{self.model.path} gave numbers that are not finite")
        return states

    def _open(self) -> int:
        size, params = self.most_tokens, llama.llama_context_default_params()
        params.n_ctx = params.n_batch = params.n_ubatch = size
        params.n_seq_max = self.most_texts
        params.n_outputs_max = size if self._is_encoder else self.most_texts
        params.embeddings, params.pooling_type = self._is_encoder, llama.LLAMA_POOLING_TYPE_NONE
        params.kv_unified = params.swa_full = params.no_perf = True
        params.cb_eval = llama.ggml_backend_sched_eval_callback(_tap.CALLBACK)
        params.cb_eval_user_data = self._tap.address
        self._sequences = np.arange(self.most_texts, dtype=np.int32)
        self._addresses = self._sequences.ctypes.data + 4 * self._sequences.astype(np.uintp)
        self._tokens, self._positions = np.zeros((2, size), np.int32)
        self._members = np.zeros(size, np.uintp)
        integers = ctypes.POINTER(ctypes.c_int32)
        self._batch = llama.llama_batch(
            token=self._tokens.ctypes.data_as(integers),
            pos=self._positions.ctypes.data_as(integers),
            n_seq_id=(ctypes.c_int32 * size)(*[1] * size),
            seq_id=self._members.ctypes.data_as(ctypes.POINTER(integers)),
            logits=(ctypes.c_int8 * size)(*[self._is_encoder] * size),
        )
        self._pointer = self.model.open_context(params)
        return self._pointer

    def close(self) -> None:
        pointer, self._pointer = self._pointer, None
        if pointer:
            llama.llama_free(pointer)
        self._pool.close()
