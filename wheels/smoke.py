"""Checks an installation: `python smoke.py MODEL.gguf` must give a typed answer."""

import sys
import tempfile
from dataclasses import dataclass
from typing import Literal

import tokentrie
from tokentrie.runtime.library import llama


@dataclass
class Switch:
    room: Literal["bedroom", "kitchen", "garage"]
    on: bool


def main(model: str) -> None:
    with (
        tempfile.TemporaryDirectory() as cache,
        tokentrie.SDK(model, threads=1, cache_dir=cache) as sdk,
    ):
        result = sdk.generate("Room: kitchen. Light: on.", schema=Switch)
    print("package:  ", tokentrie.__file__)
    print("llama.cpp:", llama.llama_print_system_info().decode())
    print("kernels:  ", result.stats.kernels)
    print("answer:   ", result.value)
    # Broken arithmetic would still give a valid answer, but not a confident right one.
    if result.value.room != "kitchen" or result.confidence["room"] < 0.5:
        sys.exit(f"the model missed the room: {result.confidence}")


if __name__ == "__main__":
    main(sys.argv[1])
