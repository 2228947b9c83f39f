"""The models in the cache: each is whole, or it is not there.

An entry is a receipt, `KEY.json`, that lists the model's files and their sizes. It is written
last, so a model counts only once all of it is on disk, and only while it stays that way.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

# Raise this when the converter's output changes, so that cached models are converted again.
FORMAT_VERSION = 1
_DIGEST_DIGITS = 12


class ModelEntry:
    """The place in the cache of one source at one quantization."""

    def __init__(self, cache_dir: Path, source: str, variant: str, stamp: str = "") -> None:
        """`stamp` describes the source's present state; an entry with another stamp is stale."""
        label = re.sub(r"[^A-Za-z0-9._-]", "_", Path(source).name)[:64]
        digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:_DIGEST_DIGITS]
        self._directory = cache_dir.absolute() / "models"
        self._key = f"{label}-{variant}-{digest}"
        self._stamp = f"{FORMAT_VERSION}:{stamp}"

    def find(self) -> Path | None:
        """The model's first file, if the entry is whole and current. Writes nothing."""
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            receipt = json.loads(self._path(".json").read_bytes())
            files = [(self._directory / name, size) for name, size in receipt["files"]]
            if receipt["stamp"] == self._stamp and all(_is_whole(*file) for file in files):
                first: Path = files[0][0]
                return first
        return None

    def build(self, write: Callable[[Path], None]) -> Path:
        """Has `write` make the GGUF in a scratch folder, unless another process already has."""

        def produce(scratch: Path) -> list[Path]:
            write(scratch / "model.gguf")
            self._path(".json").unlink(missing_ok=True)
            _publish(scratch / "model.gguf", self._path(".gguf"))
            # Relative, so that a cache can be copied to another device.
            return [Path(self._path(".gguf").name)]

        return self._fill(produce)

    def link(self, files: Sequence[Path]) -> Path:
        """Records GGUF files that are kept elsewhere."""
        return self._fill(lambda _: [file.absolute() for file in files])

    def _fill(self, produce: Callable[[Path], list[Path]]) -> Path:
        from filelock import FileLock

        self._directory.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(self._directory)
        with FileLock(self._path(".lock")):
            if found := self.find():
                return found
            scratch = self._path(".partial")
            scratch.mkdir(exist_ok=True)
            try:
                files = produce(scratch)
                sizes = [(str(file), (self._directory / file).stat().st_size) for file in files]
                (scratch / "receipt").write_text(json.dumps({"stamp": self._stamp, "files": sizes}))
                _publish(scratch / "receipt", self._path(".json"))
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return self._directory / files[0]

    def _path(self, suffix: str) -> Path:
        return self._directory / (self._key + suffix)


def entry_files(cache_dir: Path, suffix: str) -> list[Path]:
    """Only those named as entries are: the folder may also hold the user's own models."""
    return sorted(cache_dir.glob(f"models/*-*-{'[0-9a-f]' * _DIGEST_DIGITS}{suffix}"))


def _is_whole(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF" and file.seek(0, os.SEEK_END) == size


def _publish(temporary: Path, target: Path) -> None:
    with temporary.open("r+b") as file:
        os.fsync(file.fileno())
    temporary.replace(target)


def _remove_abandoned(directory: Path) -> None:
    """Deletes what killed processes left. Their locks died with them."""
    from filelock import FileLock, Timeout

    for scratch in directory.glob("*.partial"):
        with suppress(Timeout), FileLock(scratch.with_suffix(".lock"), timeout=0):
            shutil.rmtree(scratch, ignore_errors=True)
