"""Watches the files of a loaded model, which llama.cpp maps and reads at every pass."""

import contextlib
import os
import re
from pathlib import Path
from typing import Final

from tokentrie.cache import content_key, file_identity
from tokentrie.errors import ModelError

_PART: Final = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")


def gguf_parts(file: str) -> list[str]:
    """All the parts of a split GGUF, in order; for any other file, just that file."""
    part = _PART.search(file)
    if part is None:
        return [file]
    stem, count = file[: part.start()], int(part[2])
    return [f"{stem}-{index:05}-of-{count:05}.gguf" for index in range(1, count + 1)] or [file]


def _written(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns  # ctime also changes with a rename or an unlink


class ModelFile:
    """Holds each part open, so that it follows what is mapped, whatever becomes of the name."""

    def __init__(self, path: Path) -> None:
        others = (Path(part) for part in gguf_parts(str(path)))
        self.parts = [path, *(part for part in others if part != path and part.exists())]
        with contextlib.ExitStack() as stack:
            try:
                files = [stack.enter_context(part.open("rb", buffering=0)) for part in self.parts]
                self._states = [(file, _written(file.fileno())) for file in files]
                self.identity = self.present_identity()
            except OSError as error:
                raise ModelError(f"cannot read {error.filename}: {error.strerror}") from error
            self.close = stack.pop_all().close

    def present_identity(self) -> bytes:
        """That of the files which now bear the names."""
        return content_key(*(f"{part.resolve()} {file_identity(part)}" for part in self.parts))

    def check(self) -> None:
        """Reading past the end of a mapped file kills the process, and new bytes give nonsense."""
        for file, state in self._states:
            try:
                if _written(file.fileno()) == state:
                    continue
                fate = "was cut short or written to"
            except OSError as error:
                fate = f"became unreadable ({error.strerror})"
            raise ModelError(
                f"{file.name} {fate} while it was loaded; load it again "
                "(to update a model in use, rename the new file over it)"
            )
