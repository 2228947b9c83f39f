"""The encoder or model that a task was learned with: how it is found, opened and known again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Final, NamedTuple

from tokentrie.cache import DiskCache, content_key
from tokentrie.errors import ModelError, TaskError
from tokentrie.tasks.encoder import packed
from tokentrie.tasks.encoder.states import Reader, Reading
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Floats, unit

_PROBE: Final = "On Friday, Maria sent 12 blue boxes to Oslo and asked why they were late."
_TRACED_COLUMNS: Final = 128
_LIKENESS: Final = 0.9  # other quantizations stay well above this, and other models far below


class Device(NamedTuple):
    cache_dir: Path
    threads: int
    kernels: bool
    """Whether ours may run inside llama.cpp. A packed encoder has no others."""


class Weights:
    """An encoder, packed or as its GGUF file. Tasks that have the same one share it."""

    _known: Final[weakref.WeakSet[Weights]] = weakref.WeakSet()
    _lock: Final = threading.RLock()

    def __init__(self, data: memoryview) -> None:
        self.data, self.is_packed = data, bytes(data[: len(packed.MAGIC)]) == packed.MAGIC
        self._readers: dict[Device | None, Reader] = {}

    @classmethod
    def of(cls, data: memoryview) -> Weights:
        with cls._lock:
            for known in cls._known:
                if len(known.data) == len(data) and _is_same(known.data, data):
                    return known
            cls._known.add(weights := cls(data))
            return weights

    def reader(self, name: str, device: Device) -> Reader:
        key = None if self.is_packed else device
        with self._lock:
            if key not in self._readers:
                self._readers[key] = self._open(name, device)
            return self._readers[key]

    def _open(self, name: str, device: Device) -> Reader:
        if self.is_packed:
            try:
                return packed.PackedEncoder(name, self.data)
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                raise ModelError(f"the encoder {name} is malformed: {error}") from error
        from tokentrie.tasks.encoder.llama_readers import open_encoder

        with contextlib.ExitStack() as held:
            path, disk = self._unpack(device.cache_dir, held), DiskCache(device.cache_dir)
            return open_encoder(name, path, disk, device.threads, device.kernels, held)

    def _unpack(self, cache_dir: Path, held: contextlib.ExitStack) -> Path:
        """llama.cpp loads only from a file."""
        from tokentrie.models.store import ModelEntry

        def write(path: Path) -> None:
            path.write_bytes(self.data)

        with contextlib.suppress(OSError, ModelError):
            entry = ModelEntry(cache_dir, "encoder", hashlib.sha256(self.data).hexdigest()[:16])
            path = entry.find() or entry.build(write)
            if _is_same(memoryview(path.read_bytes()), self.data):
                return path
        try:
            path = Path(held.enter_context(tempfile.TemporaryDirectory())) / "encoder.gguf"
            write(path)
        except OSError as error:
            raise ModelError(f"there is nowhere to unpack the encoder: {error.strerror}") from error
        return path


def _is_same(one: memoryview, other: memoryview) -> bool:
    step = 1 << 20  # memoryviews compare byte by byte, and whole copies would take memory
    pieces = (slice(at, at + step) for at in range(0, max(len(one), len(other)), step))
    return all(bytes(one[piece]) == bytes(other[piece]) for piece in pieces)


def find_encoder(name: str | os.PathLike[str], cache_dir: Path, *, may_pack: bool) -> Weights:
    """Downloads, converts and packs it, unless the cache has it."""
    from tokentrie.models.sources import resolve_model

    path, disk = resolve_model(name, cache_dir=cache_dir), DiskCache(cache_dir)
    try:
        key = content_key("encoder", disk.digest([path]))
        if may_pack and (stored := disk.read("encoders", key)):
            return Weights.of(stored[0])
        if may_pack and (data := packed.pack(path)):
            disk.write("encoders", key, [data])
            return Weights.of(data)
        from tokentrie.runtime.model import Model

        Model(path, disk, n_gpu_layers=0, kernels=False, encoder=True).close()  # before it is read
        return Weights.of(memoryview(path.read_bytes()))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


class Origin(NamedTuple):
    """A model or an encoder that a task was learned with."""

    name: str
    trace: Floats
    """Some of its states for a fixed sentence. They hardly depend on the file's quantization."""
    weights: Weights | None = None


def public_name(source: object) -> str:
    """A repository's name, or a file's without the folders of the machine that it was on."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    return os.path.basename(os.path.abspath(name)) if os.path.exists(name) else name


def trace(source: str, reading: Reading) -> Floats:
    text, layer = Utterance(_PROBE), reading.layers[source][-1]
    Reading(reading.readers, {source: [layer]}, reading.word_by_word).read([text], 1)
    states = text.states[source, layer][1:-1, :_TRACED_COLUMNS]
    states = states - states.mean(0)
    return unit((states / (states.std(0) + 1e-6)).ravel())


def check(origin: Origin, source: str, reading: Reading) -> None:
    reader = reading.readers[source]
    if max(reading.layers[source]) <= reader.last_layer:
        found = trace(source, reading)
        if found.shape == origin.trace.shape and (found * origin.trace).sum() >= _LIKENESS:
            return
    raise TaskError(
        f"the task was learned with the {source} {origin.name}, and {reader.name} is another; "
        f"load that {source}, or learn the task again"
    )
