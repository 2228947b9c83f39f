"""Raw log-probabilities from a model, below the SDK's decode loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Json
from tokentrie._mask import TokenSet
from tokentrie.cache import DiskCache
from tokentrie.prompting.chat import Chat
from tokentrie.runtime.context import Context, Run
from tokentrie.runtime.device import ThreadGovernor
from tokentrie.runtime.model import Model
from tokentrie.runtime.tokenizer import Tokenizer


class Passes:
    def __init__(self, path: str, threads: int, cache: str, *, kernels: bool, cells: int) -> None:
        disk = DiskCache(Path(cache))
        model = Model(
            Path(path), disk, n_gpu_layers=0, kernels=kernels, threads=threads, repack=True
        )
        self.tokenizer = Tokenizer(model.pointer, model.identity, disk)
        self.everything = TokenSet(range(model.vocabulary_size), model.vocabulary_size)
        self.context = Context(model, ThreadGovernor(threads))
        self.context.resize(cells)
        self._chat = Chat(self.tokenizer)

    def prompt(self, request: Json) -> list[int]:
        return self._chat.tokens(request["messages"], "off")

    def feed(self, tokens: Sequence[int], position: int) -> None:
        """Replaces all from `position` on, and computes no logits."""
        self.context.remove(0, position)
        for start in range(0, len(tokens), size := self.context.batch_size):
            self.context.evaluate([Run(tokens[start : start + size], position + start, [0], None)])

    def logits(self, tokens: Sequence[int], position: int, batch: int = 16) -> Iterator[memoryview]:
        """Likewise, with the logits after each token. A row lasts until the next is asked for."""
        self.context.remove(0, position)
        runs = [Run([token], at, [0], self.everything) for at, token in enumerate(tokens, position)]
        for start in range(0, len(runs), batch):
            yield from self.context.evaluate(runs[start : start + batch])

    def log_softmax(self, logits: memoryview) -> NDArray[np.float64]:
        return np.asarray(logits, np.float64) - self.everything.log_total(logits)

    def close(self) -> None:
        self.context.close()
        self.context.model.close()
