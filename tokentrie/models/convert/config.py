"""The hyperparameters in config.json."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt

from tokentrie.errors import ModelError

ARCHITECTURE = "LlamaForCausalLM"
MAX_DIMENSION = 1 << 21
MAX_CONTEXT = (1 << 31) - 1


@dataclass(frozen=True)
class Config:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocab_size: int
    context: int
    norm_epsilon: float
    rope_base: float
    rope_stretch: float  # linear scaling of positions; 1 for none
    rope_divisors: npt.NDArray[np.float32] | None  # Llama 3's scaling, one for each frequency
    attention_bias: bool
    mlp_bias: bool
    tied_output: bool

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.feed_forward)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_vocab_size(self.vocab_size)
        writer.add_context_length(self.context)
        writer.add_layer_norm_rms_eps(self.norm_epsilon)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope_base)
        if self.rope_stretch != 1:
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope_stretch)


def read_config(folder: Path) -> Config:
    """Reads config.json, and refuses any setting that the GGUF would not honour."""
    stated = json.loads((folder / "config.json").read_bytes())
    # Where a key is absent or null, the default is that of transformers' LlamaConfig.
    config = {key: value for key, value in stated.items() if value is not None}
    _refuse_unsupported(config)
    width = _size(config, "hidden_size")
    heads = _size(config, "num_attention_heads")
    kv_heads = _size(config, "num_key_value_heads", heads)
    head_size = _size(config, "head_dim", width // heads)
    if heads % kv_heads or head_size % 2:
        raise ValueError("num_key_value_heads must divide the heads, and head_dim must be even")

    rope = config.get("rope_scaling") or config.get("rope_parameters", {})
    rope_type = rope.get("rope_type", rope.get("type", "default"))
    if rope_type not in ("default", "linear", "llama3"):
        raise ModelError(f"the rope scaling {rope_type!r} is not supported")
    rope_base = _positive(config | rope, "rope_theta", 10000.0)
    divisors = _llama3_divisors(rope, rope_base, head_size) if rope_type == "llama3" else None
    return Config(
        layers=_size(config, "num_hidden_layers"),
        width=width,
        feed_forward=_size(config, "intermediate_size"),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        vocab_size=_size(config, "vocab_size"),
        context=_size(config, "max_position_embeddings", 2048, MAX_CONTEXT),
        norm_epsilon=_positive(config, "rms_norm_eps", 1e-6),
        rope_base=rope_base,
        rope_stretch=_positive(rope, "factor") if rope_type == "linear" else 1.0,
        rope_divisors=divisors,
        attention_bias=bool(config.get("attention_bias")),
        mlp_bias=bool(config.get("mlp_bias")),
        tied_output=bool(config.get("tie_word_embeddings")),
    )


def _refuse_unsupported(config: dict[str, Any]) -> None:
    if config.get("architectures") != [ARCHITECTURE]:
        name = config.get("architectures") or config.get("model_type")
        raise ModelError(
            f"the architecture {name} is not supported, only {ARCHITECTURE}; "
            "use a GGUF file of this model"
        )
    neutral = {
        "hidden_act": "silu",
        "quantization_config": None,
        "quantization": None,
        "rope_interleaved": False,
        "partial_rotary_factor": 1,
    }
    for key, value in neutral.items():
        if config.get(key, value) != value:
            raise ModelError(f"the setting {key}={config[key]!r:.100} is not supported")


def _size(
    config: dict[str, Any], key: str, default: int | None = None, limit: int = MAX_DIMENSION
) -> int:
    value = config.get(key, default)
    if type(value) is not int or not 0 < value <= limit:
        raise ValueError(f"{key} must be an integer from 1 to {limit}")
    return value


def _positive(config: dict[str, Any], key: str, default: float | None = None) -> float:
    value = config.get(key, default)
    if not isinstance(value, int | float) or not 0 < value <= float(np.finfo(np.float32).max):
        raise ValueError(f"{key} must be a positive number")
    return float(value)


def _llama3_divisors(rope: dict[str, Any], base: float, head_size: int) -> npt.NDArray[np.float32]:
    """Slows the low frequencies by `factor`, keeps the high ones, and blends those between."""
    low, high = _positive(rope, "low_freq_factor"), _positive(rope, "high_freq_factor")
    frequencies = base ** -(np.arange(0, head_size, 2) / head_size)
    turns = _positive(rope, "original_max_position_embeddings") * frequencies / math.tau
    kept = np.interp(turns, [low, high], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / _positive(rope, "factor")), np.float32)
