"""The files of the code that builds cache entries: ours, llama.cpp's and llguidance's."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from typing import Final

_PACKAGES: Final = ("tokentrie", "llama_cpp", "llguidance")


def file_identity(path: str | os.PathLike[str]) -> str:
    """Changes whenever the file is replaced or written to."""
    status = os.stat(path)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def code_files() -> dict[str, str]:
    """The path and identity of each. Nothing is read or imported."""
    folders = [os.environ.get("LLAMA_CPP_LIB_PATH", "")]
    for name in _PACKAGES:
        if package := importlib.util.find_spec(name):
            folders += package.submodule_search_locations or []
    return dict(file for folder in folders for file in _files_in(folder))


def runs_one_version() -> bool:
    """False once a module may have been imported from files that changed after the first."""
    return _is_unchanged(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _is_unchanged(_modules: int) -> bool:
    return code_files() == AT_IMPORT


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            with contextlib.suppress(OSError):
                yield (path := os.path.join(parent, name)), file_identity(path)


AT_IMPORT: Final = code_files()
"""Taken now, since a process keeps running the code that it loaded when the files change."""
