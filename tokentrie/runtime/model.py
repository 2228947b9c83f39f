"""A loaded GGUF file: weights, shape and identity."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

from tokentrie._mask import use_instruction_set
from tokentrie.cache import DiskCache, content_key
from tokentrie.errors import ModelError
from tokentrie.kernels import _graph
from tokentrie.kernels._copies import Copies
from tokentrie.kernels.dispatch import chosen_instruction_set
from tokentrie.runtime import backends, ggml
from tokentrie.runtime.device import available_memory, is_address_space_limited
from tokentrie.runtime.gguf_file import GGUFFile, unloadable
from tokentrie.runtime.kernel_choice import KernelChoice, choose_kernels
from tokentrie.runtime.library import llama, take_errors
from tokentrie.runtime.model_file import ModelFile
from tokentrie.runtime.race import keep_winners
from tokentrie.runtime.samples import Matrices, layer_matrices
from tokentrie.runtime.trial import vet

_CANNOT_WRITE: Final = (
    "is not a left-to-right language model; "
    "an encoder or a diffusion model cannot be the one that writes answers"
)
_NO_DEVICES: Final = ctypes.c_void_p()  # an empty list of them


def load_weights(path: Path, **settings: object) -> int:
    params = llama.llama_model_default_params()
    for name, value in settings.items():
        setattr(params, name, value)
    take_errors()
    pointer: int | None = llama.llama_model_load_from_file(os.fsencode(path), params)
    if not pointer:
        raise unloadable(path)
    return pointer


class _Traits(NamedTuple):
    suits_matmul: bool
    has_position_table: bool
    overrides: dict[str, int]
    matrices: list[Matrices]
    q8_0_bytes: int


def _read_traits(path: Path) -> _Traits:
    with GGUFFile(path) as file:
        keys, tensors = file.keys, file.tensors
    ours = sum(
        size
        for name, (kind, size, _) in tensors.items()
        if kind in _graph.WEIGHT_TYPES and "_exps" not in name
    )
    # With LongRoPE, llama.cpp changes frequencies once the cache is larger than the original
    # context. Ours grows with keys in it, so the choice is fixed as for the full trained context.
    overrides = {}
    for key in keys if "rope_factors_long.weight" in tensors else ():
        if match := re.fullmatch(r"([\w-]{1,64})\.block_count", key):
            original = match[1] + ".rope.scaling.original_context_length"
            overrides[original] = 1 if original in keys else 1 << 30
    suits = ours >= 0.5 * sum(tensor.size for tensor in tensors.values())
    q8_0_bytes = sum(size for kind, size, _ in tensors.values() if kind == ggml.Q8_0)
    has_table = "position_embd.weight" in tensors
    return _Traits(suits, has_table, overrides, layer_matrices(tensors), q8_0_bytes)


def _by_layer(path: Path, *keys: str) -> list[list[int]]:
    """Arrays, which llama.cpp's own metadata leaves out. Empty for any other value."""
    with contextlib.suppress(ModelError), GGUFFile(path) as file:  # it may have been deleted
        values = [file.value(key) for key in keys]
        return [value.tolist() if isinstance(value, np.ndarray) else [] for value in values]
    return [[] for _ in keys]


def _override_list(values: dict[str, int]) -> Any:
    entries = (llama.llama_model_kv_override * (len(values) + 1))()  # an empty key ends it
    for entry, (key, value) in zip(entries, values.items(), strict=False):
        entry.tag, entry.key = llama.LLAMA_KV_OVERRIDE_TYPE_INT, key.encode()
        entry.value.val_i64 = value
    return entries


def _room_to_repack(size: int, model_size: int) -> Copies | None:
    """Only on Linux do the file's pages make way, and unlike those a copy cannot be evicted."""
    fits = sys.platform == "linux" and size + model_size <= available_memory()
    if size and fits and not is_address_space_limited():  # ggml aborts if it gets no memory
        return Copies(size, ggml.address("ggml_backend_buffer_name"))
    return None


class Model:
    def __init__(
        self,
        path: Path,
        cache: DiskCache,
        *,
        n_gpu_layers: int,
        kernels: bool,
        threads: int = 1,
        repack: bool = False,
        on_trial: bool = False,
        encoder: bool = False,
    ) -> None:
        """A model `on_trial` may be an encoder or not."""
        self.path, self._cache = path, cache
        self.copies: Copies | None = None
        self.on_gpu = n_gpu_layers != 0 and bool(llama.llama_supports_gpu_offload())
        # Here, so that a wrong TOKENTRIE_ISA does not break `import tokentrie`.
        use_instruction_set(chosen_instruction_set())
        with contextlib.ExitStack() as stack:
            self.file = ModelFile(path)
            stack.callback(self.file.close)
            self.identity = self.file.identity
            if not on_trial:
                vet(self.file, cache)
            with self.file.mapping():
                traits = self._load(n_gpu_layers, kernels, threads, may_repack=not on_trial)
            if not on_trial and self.is_encoder != encoder:
                self.close()
                fault = "is not a sentence encoder" if encoder else _CANNOT_WRITE
                raise ModelError(f"{path} {fault}")
            if repack and self.kernels.matmul:
                size = llama.llama_model_size(self.pointer)
                self.copies = _room_to_repack(traits.q8_0_bytes, size)
            stack.pop_all()

    def _load(self, n_gpu_layers: int, kernels: bool, threads: int, *, may_repack: bool) -> _Traits:
        path, key = self.path, content_key("traits", self.identity)
        traits = _Traits(*self._cache.remember(key, lambda: _read_traits(path)))
        self.has_position_table = traits.has_position_table
        self.kernels = self._choose_kernels(kernels, traits, threads)
        self.pointer = load_weights(
            path,
            n_gpu_layers=n_gpu_layers,
            # Otherwise each growth of the cache would start an idle GPU's backend again.
            devices=None if self.on_gpu else ctypes.addressof(_NO_DEVICES),
            use_extra_bufts=may_repack and not self.kernels.matmul,  # ours reads the file's types
            kv_overrides=_override_list(traits.overrides),
        )
        self.is_encoder = self.metadata("{}.attention.causal") == "false"
        if llama.llama_model_has_encoder(self.pointer) or llama.llama_model_is_diffusion(
            self.pointer
        ):
            self.close()
            raise ModelError(f"{path} {_CANNOT_WRITE}")
        self.vocabulary_size: int = llama.llama_vocab_n_tokens(
            llama.llama_model_get_vocab(self.pointer)
        )
        self.trained_context: int = llama.llama_model_n_ctx_train(self.pointer)
        self.window: int = llama.llama_model_n_swa(self.pointer)
        self.rolls_back = not (
            llama.llama_model_is_recurrent(self.pointer)
            or llama.llama_model_is_hybrid(self.pointer)
        )
        return traits

    def _choose_kernels(self, wanted: bool, traits: _Traits, threads: int) -> KernelChoice:
        if not wanted or self.on_gpu:
            return KernelChoice(reason="the model is on a GPU" if wanted else "kernels=False")
        choice = choose_kernels(self._cache)
        if choice.matmul and not traits.suits_matmul:
            fault = "most weights are of a type that it does not read (use Q8_0 or Q4_K_M)"
            choice = choice.without("matmul", fault)
        shapes = [Matrices(*each) for each in traits.matrices]  # the cache gives plain lists
        return keep_winners(choice, shapes, threads, self._cache)

    @functools.cached_property
    def uses_blas(self) -> bool:
        """For large batches. Not beside our matmul, on whose nodes it would abort."""
        return bool(backends.accelerators()) and not self.kernels.matmul

    def open_context(self, params: Any) -> int:
        params.offload_kqv = params.op_offload = self.on_gpu
        with contextlib.nullcontext() if self.uses_blas else backends.without_accelerators():
            pointer: int | None = llama.llama_init_from_model(self.pointer, params)
        if not pointer:
            raise ModelError(f"could not make a context of {params.n_ctx} tokens: {take_errors()}")
        return pointer

    @functools.cached_property
    def cache_bytes_per_token(self) -> int:
        """An estimate of the key-value cache's growth."""
        heads = max(1, llama.llama_model_n_head(self.pointer))
        head_size = llama.llama_model_n_embd(self.pointer) // heads
        head_size = int(self.metadata("{}.attention.key_length") or head_size)
        return max(1, 4 * head_size * self._cached_heads())

    def _cached_heads(self) -> int:
        """The key-value heads of all layers. A recurrent layer's state does not grow."""
        if llama.llama_model_is_recurrent(self.pointer):
            return 0
        layers: int = llama.llama_model_n_layer(self.pointer)
        heads: int = llama.llama_model_n_head_kv(self.pointer)  # those of the first layer
        if not llama.llama_model_is_hybrid(self.pointer):
            return layers * (heads or llama.llama_model_n_head(self.pointer))
        # Architectures have three ways to say which layers attend.
        prefix = self.metadata("general.architecture") + ".attention"
        by_layer, recurrent = self._cache.remember(
            content_key("layers", self.identity),
            lambda: _by_layer(self.path, f"{prefix}.head_count_kv", f"{prefix}.recurrent_layers"),
        )
        if not recurrent:
            interval = max(1, int(self.metadata("{}.full_attention_interval") or 1))
            recurrent = [(layer + 1) % interval for layer in range(layers)]
        each = zip(by_layer or [heads] * layers, recurrent, strict=False)
        return sum(count for count, is_recurrent in each if not is_recurrent)

    @property
    def state_bytes(self) -> int:
        """An estimate of a recurrent model's state."""
        inner, size = (
            int(self.metadata(f"{{}}.ssm.{key}_size") or 0) for key in ("inner", "state")
        )
        width = llama.llama_model_n_embd(self.pointer)
        floats = inner * size or width * int(self.metadata("{}.wkv.head_size") or 4)
        return int(4 * floats * llama.llama_model_n_layer(self.pointer))

    def metadata(self, key: str) -> str:
        """`{}` in the key stands for the architecture."""
        if "{}" in key:
            key = key.format(self.metadata("general.architecture"))
        buffer = ctypes.create_string_buffer(256)
        llama.llama_model_meta_val_str(self.pointer, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def content_digest(self) -> str:
        """SHA-256 of the file, read once for each version of it.

        If the file has been replaced or deleted since it was loaded, its identity has to do.
        """
        with contextlib.suppress(OSError):
            digest = self._cache.digest(self.file.parts)
            if self.file.present_identity() == self.identity:
                return digest
        return self.identity.hex()

    def close(self) -> None:
        self.file.close()
        if self.copies:
            self.copies.close()
        llama.llama_model_free(self.pointer)
