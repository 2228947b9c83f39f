"""What a task borrows from where it runs: the device, and perhaps a language model."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Protocol, TypeAlias

from tokentrie.cache import default_cache_dir
from tokentrie.errors import TaskError
from tokentrie.options import Settings
from tokentrie.result import Result
from tokentrie.runtime.device import default_threads
from tokentrie.tasks.encoder.origins import Device
from tokentrie.tasks.encoder.states import Reader

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint

Shown: TypeAlias = Sequence[tuple[str, str]]
"""Texts with their answers."""

AUTO: Final = "auto"
"""As an encoder: the one that suits the examples' language."""


class Learning(NamedTuple):
    """The options of `learn`, as they were given."""

    encoder: object
    language: str | None
    now: datetime.datetime | None
    progress: bool


class LanguageModel(Protocol):
    """It loads on first use."""

    @property
    def is_loaded(self) -> bool: ...

    def compile(self, given: Mapping[str, Any]) -> Constraint: ...

    def reader(self) -> Reader: ...

    def write(self, text: str, shown: Shown, constraint: Constraint, settings: Settings) -> Result:
        """Its answer to a text, after those that it is shown."""


class Host(NamedTuple):
    device: Device
    model: LanguageModel | None = None

    def model_for(self, need: str) -> LanguageModel:
        if not self.model:
            raise TaskError(f"{need}, so this task needs a language model: use sdk.generate(task=)")
        return self.model


usual_threads = functools.cache(default_threads)


def alone(threads: int | None = None) -> Host:
    return Host(Device(default_cache_dir(), threads or usual_threads(), kernels=True))
