"""Imports llama-cpp-python, with llama.cpp's log sent to the `tokentrie.llama` logger."""

import collections
import ctypes
import importlib
import importlib.util
import logging
import sys
from pathlib import Path
from typing import Any, Final

from tokentrie.kernels.processor import features
from tokentrie.runtime import _interrupt

_ARMV8_2: Final = {"atomics", "fp16", "rdm", "dotprod"}


def _prefer_dot_product_build() -> None:
    """The aarch64 wheel of wheels/build_llama.sh has a second libggml-cpu, for ARMv8.2 cores.

    Once that is loaded, the linker takes it for the plain library of the same name.
    """
    package = importlib.util.find_spec("llama_cpp")
    if package is None or package.origin is None:
        return
    library = Path(package.origin).parent / "lib/dotprod/libggml-cpu.so"
    if library.exists() and features() >= _ARMV8_2:
        ctypes.CDLL(str(library))


def _load_on_phone(name: str, folder: Path) -> ctypes.CDLL:
    # An iOS app leaves a .fwork pointer in a library's place. Android's linker takes a bare name.
    files = [folder / f"lib{name}{suffix}" for suffix in (".so", ".dylib", ".fwork")]
    return ctypes.CDLL(str(next(filter(Path.exists, files), files[0].name)))


def _import_llama() -> Any:
    _prefer_dot_product_build()
    try:
        return importlib.import_module("llama_cpp")
    except RuntimeError:
        if sys.platform not in ("android", "ios"):
            raise
    # Its loader refuses those two. The failed import left that module behind, so its function can
    # be replaced; changing sys.platform would mislead every other thread and import.
    vars(sys.modules["llama_cpp._ctypes_extensions"])["load_shared_library"] = _load_on_phone
    return importlib.import_module("llama_cpp")


llama: Final = _import_llama()

_logger = logging.getLogger("tokentrie.llama")
_logger.addHandler(logging.NullHandler())
_LEVELS = {2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}  # enum ggml_log_level
_errors: collections.deque[str] = collections.deque(maxlen=3)


def _log(level: int, text: bytes) -> None:
    line = text.decode(errors="replace").strip()
    if _LEVELS.get(level) == logging.ERROR:
        _errors.append(line)
    _logger.log(_LEVELS.get(level, logging.DEBUG), "%s", line)


def take_errors() -> str:
    """What llama.cpp last complained of. Its functions return only NULL or a code."""
    lines = "; ".join(_errors)
    _errors.clear()
    return lines or "llama.cpp gave no reason"


llama.llama_log_set(llama.llama_log_callback(_interrupt.log_callback(_log)), None)
llama.llama_backend_init()
