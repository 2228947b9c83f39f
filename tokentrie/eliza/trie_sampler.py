"""The token-trie sampler for llama.cpp sampler chains and for `llama_cpp.Llama`."""

from __future__ import annotations

import ctypes
import weakref
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from tokentrie.eliza.trie_sampler_factory import GREEDY, create_sampler
from tokentrie.errors import InputError
from tokentrie.runtime.library import llama

C_SOURCE_DIRECTORY: Final = Path(__file__).parent / "include"
"""Holds token_trie_sampler.h and token_trie_sampler.c, for C programs."""

_FUNCTIONS: Final = (
    "llama_sampler_init",
    "llama_vocab_n_tokens",
    "llama_vocab_get_text",
    "llama_vocab_is_eog",
)
_CANDIDATE: Final = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def llama_sampler_init_token_trie(
    vocab: int, payload: object, mode: int = GREEDY, *, path: str | None = None
) -> Any:
    """A `llama_sampler` pointer, for a chain to own. Put it first: it must see every token.

    `vocab` comes from `llama_model_get_vocab`. The sampler follows the descriptor at `path`, or
    the first one that has leaves.
    """
    functions = [
        ctypes.cast(getattr(llama, name), ctypes.c_void_p).value or 0 for name in _FUNCTIONS
    ]
    address = create_sampler(functions, vocab, payload, mode, path)
    return ctypes.cast(address, llama.llama_sampler_p_ctypes)


class TokenTrieLogitsProcessor:
    """The sampler as a logits processor for a `llama_cpp.Llama`.

    It constrains the first tokens of each completion. A call whose input is not the last input
    plus one token starts a new completion; `reset` does so explicitly.
    """

    def __init__(
        self, model: Any, payload: object, mode: int = GREEDY, *, path: str | None = None
    ) -> None:
        if not isinstance(model, llama.Llama):
            raise InputError(f"model must be a llama_cpp.Llama, not {type(model).__name__}")
        if not model.model:
            raise InputError("the model is closed")
        vocab = llama.llama_model_get_vocab(model.model)
        self._sampler = llama_sampler_init_token_trie(vocab, payload, mode, path=path)
        weakref.finalize(self, llama.llama_sampler_free, self._sampler)
        self._seen: NDArray[np.intc] | None = None

    def reset(self) -> None:
        self._seen = None

    def __call__(
        self, input_ids: NDArray[np.intc], scores: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        if self._seen is not None and np.array_equal(input_ids[:-1], self._seen):
            llama.llama_sampler_accept(self._sampler, int(input_ids[-1]))
        else:
            llama.llama_sampler_reset(self._sampler)
        self._seen = np.array(input_ids)

        candidates = np.zeros(len(scores), _CANDIDATE)
        candidates["id"], candidates["logit"] = np.arange(len(scores)), scores
        data = candidates.ctypes.data_as(llama.llama_token_data_p)
        array = llama.llama_token_data_array(data, len(scores), -1, False)
        llama.llama_sampler_apply(self._sampler, ctypes.byref(array))
        return np.ascontiguousarray(candidates["logit"])
