"""Imports llama-cpp-python, with llama.cpp's log sent to the `tokentrie.llama` logger."""

import collections
import logging
from typing import Any

import llama_cpp

llama: Any = llama_cpp

_logger = logging.getLogger("tokentrie.llama")
_logger.addHandler(logging.NullHandler())
_LEVELS = {2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}  # enum ggml_log_level
_errors: collections.deque[str] = collections.deque(maxlen=3)


def _log(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    if _LEVELS.get(level) == logging.ERROR:
        _errors.append(line)
    _logger.log(_LEVELS.get(level, logging.DEBUG), "%s", line)


def take_errors() -> str:
    """What llama.cpp last complained of. Its functions return only NULL or a code."""
    lines = "; ".join(_errors)
    _errors.clear()
    return lines or "llama.cpp gave no reason"


_log_callback = llama.llama_log_callback(_log)
llama.llama_log_set(_log_callback, None)
llama.llama_backend_init()
