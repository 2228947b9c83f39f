"""Exit codes, and what the commands share in writing."""

import enum
import json
import sys

from tokentrie.errors import Error, InputError, MissingDependencyError, ModelError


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
