"""Exit codes, and what the commands share in writing."""

import contextlib
import enum
import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from tokentrie.errors import Error, InputError, MissingDependencyError, ModelError

_READ_FILES = ("file", "task", "schema", "choices", "skeleton", "tools", "grammar", "model")


class Exit(enum.IntEnum):
    OK = 0
    NO_ANSWER = 1
    BAD_INPUT = 2  # argparse uses it too
    BAD_MODEL = 3
    MISSING_PACKAGE = 4
    FAILED_LINES = 5
    SYSTEM = 6
    PROBLEMS_FOUND = 7
    INTERRUPTED = 130  # as shells report SIGINT and SIGPIPE
    CLOSED_PIPE = 141


def exit_code(error: Error) -> Exit:
    codes = {
        InputError: Exit.BAD_INPUT,
        ModelError: Exit.BAD_MODEL,
        MissingDependencyError: Exit.MISSING_PACKAGE,
    }
    return next((code for kind, code in codes.items() if isinstance(error, kind)), Exit.NO_ANSWER)


def tell(message: str) -> None:
    print(f"tokentrie: {message}", file=sys.stderr, flush=True)


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def size_text(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size / 1e3:.1f} kB"


def shows_progress() -> bool:
    return sys.stderr.isatty()


def check_outputs(arguments: Namespace, *outputs: str | None) -> None:
    """Refuses, before any work, paths that cannot be written or would overwrite an input."""
    others = [source for name in _READ_FILES if (source := getattr(arguments, name, None))]
    if getattr(arguments, "with_examples", False) and arguments.task:
        others.remove(arguments.task)  # nothing is lost by teaching it in place
        others += [] if _is_same(Path(arguments.output), arguments.task) else [arguments.task]
    for output in (each for each in outputs if each is not None):
        path = Path(os.path.expanduser(output))
        if os.path.isdir(path):
            raise InputError(f"cannot write {output!r}: it is a folder")
        if not os.path.isdir(path.parent):
            raise InputError(f"cannot write {output}: there is no folder {path.parent}")
        if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
            raise InputError(f"cannot write {output}: permission denied")
        if any(_is_same(path, os.path.expanduser(other)) for other in others):
            raise InputError(f"{output} is given twice, and would be overwritten")
        others.append(output)


def _is_same(one: Path, other: str) -> bool:
    with contextlib.suppress(OSError):
        return one.samefile(other)
    return os.path.abspath(one) == os.path.abspath(other)
