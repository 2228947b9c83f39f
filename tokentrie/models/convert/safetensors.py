"""Reads rows of tensors from safetensors files."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from tokentrie.errors import ModelError

MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_STORAGE = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    def read(self, rows: npt.NDArray[np.intp]) -> npt.NDArray[np.float32]:
        # Mapped anew for each read, so that the pages read so far do not stay resident.
        values = np.memmap(self.path, _STORAGE[self.dtype], "r", self.offset, self.shape)[rows]
        if self.dtype == "BF16":
            return np.asarray(values.astype(np.uint32) << 16).view(np.float32)
        return np.asarray(values, np.float32)


def weight_files(folder: Path) -> list[str]:
    """The names of the model's weight files. Of these, only the index need exist yet."""
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return ["model.safetensors"]
    names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    if any(Path(name).name != name for name in names):
        raise ValueError("the index names a file outside the folder")
    return names


def stored_tensors(folder: Path, *, skipping: str) -> dict[str, StoredTensor]:
    """All but those whose names have the pattern `skipping`, which may be of any type."""
    tensors: dict[str, StoredTensor] = {}
    for name in weight_files(folder):
        tensors |= _read_header(folder / name, skipping)
    return tensors


def _read_header(path: Path, skipping: str) -> dict[str, StoredTensor]:
    file_size = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        if header_size > min(MAX_HEADER_BYTES, file_size - 8):
            raise ModelError(f"{path.name} is truncated or is not a safetensors file")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if re.search(skipping, name):
            continue
        dtype, shape = entry["dtype"], tuple(entry["shape"])
        if dtype not in _STORAGE:
            raise ModelError(f"the type {dtype} of the tensor {name} is not supported")
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        if any(type(number) is not int or number < 0 for number in (start, *shape)):
            raise ValueError(f"{name} has a bad shape or offset")
        if end - start != math.prod(shape) * np.dtype(_STORAGE[dtype]).itemsize:
            raise ValueError(f"the size of {name} does not match its shape")
        if end > file_size:
            raise ModelError(f"{path.name} is truncated")
        tensors[name] = StoredTensor(path, start, shape, dtype)
    return tensors
