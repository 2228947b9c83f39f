"""Rotary positions: their base, and the ways of stretching them."""

import math
from dataclasses import dataclass

import gguf
import numpy as np
import numpy.typing as npt

from tokentrie.errors import ModelError
from tokentrie.models.convert.settings import Settings


@dataclass(frozen=True)
class Rope:
    size: int
    base: float
    stretch: float  # linear scaling of positions; 1 for none
    divisors: npt.NDArray[np.float32] | None  # Llama 3's scaling, one for each frequency

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        writer.add_rope_dimension_count(self.size)
        writer.add_rope_freq_base(self.base)
        if self.stretch != 1:
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.stretch)


def read_rope(settings: Settings, head_size: int, scalings: tuple[str, ...]) -> Rope:
    """Of the layers that see the whole context. `scalings` are those that llama.cpp applies."""
    stated = settings.get("rope_scaling") or settings.get("rope_parameters", {})
    stated = stated.get("full_attention", stated)
    scaling = stated.get("rope_type", stated.get("type", "default"))
    if scaling not in ("default", *scalings):
        raise ModelError(f"the rope scaling {scaling!r} is not supported")
    rope = settings.updated(stated)
    rope.require(rope_interleaved=False, partial_rotary_factor=1)
    if head_size % 2:
        raise ValueError("head_dim must be even")
    base = rope.positive("rope_theta")
    return Rope(
        size=head_size,
        base=base,
        stretch=rope.positive("factor") if scaling == "linear" else 1.0,
        divisors=_llama3_divisors(rope, base, head_size) if scaling == "llama3" else None,
    )


def _llama3_divisors(rope: Settings, base: float, head_size: int) -> npt.NDArray[np.float32]:
    """Slows the low frequencies by `factor`, keeps the high ones, and blends those between."""
    low, high = rope.positive("low_freq_factor"), rope.positive("high_freq_factor")
    frequencies = base ** -(np.arange(0, head_size, 2) / head_size)
    turns = rope.positive("original_max_position_embeddings") * frequencies / math.tau
    kept = np.interp(turns, [low, high], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope.positive("factor")), np.float32)
