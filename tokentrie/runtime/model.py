"""A loaded GGUF file: weights, shape and identity."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import hashlib
import os
from pathlib import Path

from tokentrie._mask import use_instruction_set
from tokentrie.cache import DiskCache, content_key, file_identity
from tokentrie.errors import ModelError
from tokentrie.kernels import _graph
from tokentrie.kernels.dispatch import chosen_instruction_set
from tokentrie.runtime import ggml
from tokentrie.runtime.kernel_choice import KernelChoice, choose_kernels
from tokentrie.runtime.library import llama, take_errors


def load_weights(path: Path, **settings: object) -> int:
    params = llama.llama_model_default_params()
    for name, value in settings.items():
        setattr(params, name, value)
    take_errors()
    pointer: int | None = llama.llama_model_load_from_file(os.fsencode(path), params)
    if not pointer:
        raise ModelError(
            f"{path} is not a whole GGUF model that llama.cpp can load: {take_errors()}"
        )
    return pointer


class Model:
    def __init__(self, path: Path, cache: DiskCache, *, n_gpu_layers: int, kernels: bool) -> None:
        self.path = path
        try:
            self.identity = content_key(str(path.resolve()), file_identity(path))
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        self.on_gpu = n_gpu_layers != 0 and bool(llama.llama_supports_gpu_offload())
        self._cache = cache
        # Here, so that a wrong TOKENTRIE_ISA does not break `import tokentrie`.
        use_instruction_set(chosen_instruction_set())
        self.kernels = self._choose_kernels(kernels)
        repack = not self.kernels.matmul  # ours reads the mapped file
        self.pointer = load_weights(path, n_gpu_layers=n_gpu_layers, use_extra_bufts=repack)
        if (
            llama.llama_model_has_encoder(self.pointer)
            or llama.llama_model_is_diffusion(self.pointer)
            or self.metadata("{}.attention.causal") == "false"  # an embedding model
        ):
            self.close()
            raise ModelError(f"{path} is not a left-to-right language model")
        self.vocabulary_size: int = llama.llama_vocab_n_tokens(
            llama.llama_model_get_vocab(self.pointer)
        )
        self.trained_context: int = llama.llama_model_n_ctx_train(self.pointer)
        self.window: int = llama.llama_model_n_swa(self.pointer)
        self.rolls_back = not (
            llama.llama_model_is_recurrent(self.pointer)
            or llama.llama_model_is_hybrid(self.pointer)
        )

    def _choose_kernels(self, wanted: bool) -> KernelChoice:
        if not wanted or self.on_gpu:
            return KernelChoice(reason="the model is on a GPU" if wanted else "kernels=False")
        choice = choose_kernels(self._cache)

        def mostly_ours() -> bool:
            sizes = ggml.weight_bytes(self.path)
            return sum(sizes[kind] for kind in _graph.WEIGHT_TYPES) >= 0.5 * sizes.total()

        if choice.matmul and not self._cache.remember(
            content_key("types", self.identity), mostly_ours
        ):
            fault = "matmul: most weights are of a type that it does not read (use Q8_0 or Q4_K_M)"
            reason = "; ".join(filter(None, [fault, choice.reason]))
            return dataclasses.replace(choice, matmul=False, reason=reason)
        return choice

    @functools.cached_property
    def cache_bytes_per_token(self) -> int:
        """An estimate of the key-value cache's growth."""
        heads = max(1, llama.llama_model_n_head(self.pointer))
        head_size = llama.llama_model_n_embd(self.pointer) // heads
        head_size = int(self.metadata("{}.attention.key_length") or head_size)
        kv_heads = llama.llama_model_n_head_kv(self.pointer) or heads
        return max(1, int(4 * head_size * kv_heads * llama.llama_model_n_layer(self.pointer)))

    def metadata(self, key: str) -> str:
        """`{}` in the key stands for the architecture."""
        if "{}" in key:
            key = key.format(self.metadata("general.architecture"))
        buffer = ctypes.create_string_buffer(256)
        llama.llama_model_meta_val_str(self.pointer, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def content_digest(self) -> str:
        """SHA-256 of the file, read once for each version of it."""

        def read() -> str:
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            # The first part of a split model does not tell the others apart.
            return digest + self.identity.hex() if self.metadata("split.count") else digest

        try:
            return self._cache.remember(content_key("digest", self.identity), read)
        except OSError as error:
            raise ModelError(f"cannot read {self.path}: {error}") from error

    def close(self) -> None:
        llama.llama_model_free(self.pointer)
