"""The `tokentrie` command. Each subcommand is a module with a `run` function."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from tokentrie.cli.arguments import build_parser
from tokentrie.cli.output import Exit, exit_code, tell
from tokentrie.errors import Error


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # This spells a lone surrogate as JSON does.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    try:
        code: Exit = importlib.import_module(f"{__name__}.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except Error as error:
        tell(str(error))
        return exit_code(error)
    except ImportError as error:
        tell(f"{error}; `tokentrie doctor` names the fix")
        return Exit.MISSING_PACKAGE
    except BrokenPipeError:
        _settle_output()
        return Exit.CLOSED_PIPE
    except OSError as error:
        tell(str(error))
        _settle_output()
        return Exit.SYSTEM
    return code


def _settle_output() -> None:
    """Drops output that cannot be written, which Python would try again, noisily, on exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
