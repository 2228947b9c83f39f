"""Maps a checkpoint's tensors to llama.cpp's names and layout, and streams them to a file."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import numpy.typing as npt
from gguf import GGMLQuantizationType
from tqdm import tqdm

from tokentrie.errors import ModelError
from tokentrie.models.convert.config import Config
from tokentrie.models.convert.safetensors import stored_tensors

CHUNK_VALUES = 1 << 20  # bounds memory, whatever a tensor's size


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: GGMLQuantizationType
    read: Callable[[npt.NDArray[np.intp]], npt.NDArray[np.float32]]
    row_order: npt.NDArray[np.intp]

    @property
    def byte_size(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.type))


def plan_tensors(folder: Path, config: Config, matrix_type: GGMLQuantizationType) -> list[Tensor]:
    """The GGUF's tensors. Raises if the checkpoint lacks one, or has one with no place there."""
    stored = stored_tensors(folder)
    layout = _layout(config, has_output="lm_head.weight" in stored or not config.tied_output)
    tensors = []
    for source_name, name, shape in layout:
        source = stored.pop(source_name, None)
        if source is None:
            raise ModelError(f"the tensor {source_name} is missing")
        if source.shape != shape:
            raise ModelError(f"{source_name} has the shape {source.shape}, not {shape}")
        order = np.arange(shape[0])
        if ".attn_q." in name or ".attn_k." in name:
            # transformers rotates a head's two halves against each other; llama.cpp, neighbours.
            order = order.reshape(-1, 2, config.head_size // 2).swapaxes(1, 2).ravel()
        tensors.append(Tensor(name, shape, _storage(shape, matrix_type), source.read, order))
    for source_name in stored:
        if not source_name.endswith("rotary_emb.inv_freq"):  # follows from the config
            raise ModelError(f"the tensor {source_name} is not supported")
    if (divisors := config.rope_divisors) is not None:
        order = np.arange(len(divisors))
        tensors.append(
            Tensor("rope_freqs.weight", order.shape, GGMLQuantizationType.F32, divisors.take, order)
        )
    return tensors


def declare_tensors(writer: gguf.GGUFWriter, tensors: list[Tensor]) -> None:
    for tensor in tensors:
        writer.add_tensor_info(
            tensor.name, tensor.shape, np.dtype(np.float32), tensor.byte_size, tensor.type
        )


def append_tensors(path: Path, tensors: list[Tensor]) -> None:
    """Writes the data after a header that declares `tensors`."""
    total = sum(tensor.byte_size for tensor in tensors)
    with (
        path.open("ab") as file,
        tqdm(desc="Converting", total=total, unit="B", unit_scale=True, disable=None) as bar,
    ):
        file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))
        for tensor in tensors:
            step = max(1, CHUNK_VALUES // math.prod(tensor.shape[1:]))
            for start in range(0, tensor.shape[0], step):
                values = tensor.read(tensor.row_order[start : start + step])
                bar.update(file.write(gguf.quantize(values, tensor.type).tobytes()))
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))


def _storage(shape: tuple[int, ...], matrix_type: GGMLQuantizationType) -> GGMLQuantizationType:
    if len(shape) == 1:
        return GGMLQuantizationType.F32
    block_size, _ = gguf.GGML_QUANT_SIZES[matrix_type]
    return GGMLQuantizationType.F16 if shape[1] % block_size else matrix_type


def _layout(config: Config, *, has_output: bool) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Yields each tensor's checkpoint name, GGUF name and shape."""
    width, inner = config.width, config.feed_forward
    queries, keys = config.heads * config.head_size, config.kv_heads * config.head_size
    modules: list[tuple[str, str, tuple[int, ...], bool]] = [
        ("input_layernorm", "attn_norm", (width,), False),
        ("self_attn.q_proj", "attn_q", (queries, width), config.attention_bias),
        ("self_attn.k_proj", "attn_k", (keys, width), config.attention_bias),
        ("self_attn.v_proj", "attn_v", (keys, width), config.attention_bias),
        ("self_attn.o_proj", "attn_output", (width, queries), config.attention_bias),
        ("post_attention_layernorm", "ffn_norm", (width,), False),
        ("mlp.gate_proj", "ffn_gate", (inner, width), config.mlp_bias),
        ("mlp.up_proj", "ffn_up", (inner, width), config.mlp_bias),
        ("mlp.down_proj", "ffn_down", (width, inner), config.mlp_bias),
    ]
    yield "model.embed_tokens.weight", "token_embd.weight", (config.vocab_size, width)
    for layer in range(config.layers):
        for source, name, shape, has_bias in modules:
            yield f"model.layers.{layer}.{source}.weight", f"blk.{layer}.{name}.weight", shape
            if has_bias:
                yield f"model.layers.{layer}.{source}.bias", f"blk.{layer}.{name}.bias", shape[:1]
    yield "model.norm.weight", "output_norm.weight", (width,)
    if has_output:
        yield "lm_head.weight", "output.weight", (config.vocab_size, width)
