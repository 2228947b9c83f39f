"""`tokentrie doctor`. It must run where llama.cpp does not, and never uses the network."""

import importlib.metadata
import os
import platform
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Final, NamedTuple

from tokentrie import Error, __version__
from tokentrie.cache import DiskCache
from tokentrie.cli.arguments import cache_root
from tokentrie.cli.cache import contents
from tokentrie.cli.output import Exit, size_text
from tokentrie.runtime.device import ThreadGovernor, available_memory, default_threads

ROOM_FOR_DEFAULT_MODEL: Final = 600_000_000
"""Bytes of memory or disk: its weights take 386 MB."""

_REINSTALL_LLAMA: Final = "pip install --force-reinstall --no-cache-dir --no-deps llama-cpp-python"
_BUILD_FLAGS: Final = {"avx2": "AVX2", "avx512f": "AVX512", "avx512vnni": "AVX512_VNNI"}
_PACKAGES: Final = {  # what each is for
    "llguidance": "regexes, and schemas with bounds, patterns or unions",
    "pydantic": "Pydantic models as schemas",
    "huggingface-hub": "downloading models",
    "gguf": "converting safetensors",
    "starlette": "tokentrie serve",
    "uvicorn": "tokentrie serve",
}


class Finding(NamedTuple):
    name: str
    text: str
    fix: str = ""
    """Set only when something is wrong."""


def run(arguments: Namespace) -> Exit:
    root, problems = cache_root(arguments), 0
    for section in (_device(), _engine(root, arguments.model), _packages(), _cache(root)):
        for name, text, fix in section:
            print(f"{name:<17}{text}", flush=True)  # at once, in case llama.cpp kills the process
            if fix:
                print(f"{'  fix':<17}{fix}")
                problems += 1
    print(f"\nproblems found: {problems or 'none'}")
    return Exit.PROBLEMS_FOUND if problems else Exit.OK


def _device() -> Iterator[Finding]:
    from tokentrie.kernels.dispatch import chosen_instruction_set, instruction_sets
    from tokentrie.kernels.processor import features

    yield Finding("tokentrie", f"{__version__}, Python {platform.python_version()}")
    yield Finding("system", platform.platform())
    yield Finding("processor", " ".join([platform.machine(), *sorted(features())]))
    try:
        text = f"{chosen_instruction_set()} (usable: {', '.join(instruction_sets())})"
        yield Finding("instruction set", text)
    except Error as error:
        yield Finding("instruction set", str(error), "unset TOKENTRIE_ISA")
    yield Finding("threads", f"{default_threads()} by default, of {os.cpu_count()} logical cores")
    memory = available_memory()
    fix = "close other programs, or use --model HuggingFaceTB/SmolLM2-135M-Instruct"
    low = memory < ROOM_FOR_DEFAULT_MODEL
    yield Finding("memory", f"{size_text(memory)} available", fix if low else "")


def _engine(root: Path, model_path: Path | None) -> Iterator[Finding]:
    try:
        from tokentrie.runtime.library import llama
    except (ImportError, OSError, RuntimeError) as error:  # the last two are its loader's
        fix = "pip install --force-reinstall --no-cache-dir tokentrie"
        yield Finding("llama.cpp", f"cannot be loaded: {error}", fix)
        return
    from tokentrie.kernels._cpuid import x86_features
    from tokentrie.runtime import ggml
    from tokentrie.runtime.kernel_choice import TESTED_VERSIONS

    reinstall = f"{_REINSTALL_LLAMA}=={TESTED_VERSIONS[-1]}"
    if llama.__version__ not in TESTED_VERSIONS:
        yield Finding("llama.cpp", f"llama-cpp-python {llama.__version__}, untested", reinstall)
    else:
        commit = ggml.call("ggml_commit").decode()
        yield Finding("llama.cpp", f"llama-cpp-python {llama.__version__}, ggml commit {commit}")
    build = llama.llama_print_system_info().decode().strip(" |")
    has = x86_features()
    built = {name for name, flag in _BUILD_FLAGS.items() if f"{flag} = 1" in build}
    if built - has:
        yield Finding("llama.cpp build", f"{build}; made for a newer processor", reinstall)
        return  # racing its kernels would end on an illegal instruction
    if "avx2" in has - built:
        yield Finding("llama.cpp build", f"{build}; slow, as it leaves AVX2 unused", reinstall)
    else:
        yield Finding("llama.cpp build", build)
    yield from _kernels(DiskCache(root), model_path)


def _kernels(disk: DiskCache, model_path: Path | None) -> Iterator[Finding]:
    from tokentrie._mask import TokenSet
    from tokentrie.runtime.context import Context, Run
    from tokentrie.runtime.kernel_choice import choose_kernels
    from tokentrie.runtime.model import Model

    try:
        choice = choose_kernels(disk)
    except Error:  # the instruction set's finding has the cause and the fix
        yield Finding("kernels", "unknown until an instruction set is chosen")
        return
    used = [f"{k}-{choice.instruction_set}" for k in ("matmul", "attention") if getattr(choice, k)]
    if model_path is not None:
        try:
            path = Path(os.path.expanduser(model_path))
            model = Model(path, disk, n_gpu_layers=0, kernels=True, threads=default_threads())
            with closing(model), closing(Context(model, ThreadGovernor(1))) as context:
                context.resize(256)  # only a pass shows which nodes our kernels take
                context.evaluate([Run([0], 0, [0], TokenSet([0], model.vocabulary_size))])
                architecture = model.metadata("general.architecture")
        except (Error, OSError) as error:
            fix = "give a whole GGUF file; `tokentrie pull MODEL` fetches one and prints its path"
            yield Finding("model", str(error), fix)
        else:
            choice, used = model.kernels, list(context.kernels)
            yield Finding("model", f"{architecture}, trained for {model.trained_context} tokens")
    yield Finding("kernels", ", ".join(used) or "stock llama.cpp only")
    if choice.reason:  # slower at worst, so not counted as a problem
        yield Finding("kernels off", choice.reason)


def _packages() -> Iterator[Finding]:
    for name, use in _PACKAGES.items():
        try:
            yield Finding(name, importlib.metadata.version(name))
        except importlib.metadata.PackageNotFoundError:
            yield Finding(name, f"absent; for {use}: pip install {name}")


def _cache(root: Path) -> Iterator[Finding]:
    root = root.absolute()
    nearest = next(folder for folder in (root, *root.parents) if os.path.exists(folder))
    elsewhere = "set TOKENTRIE_CACHE_DIR to another folder"
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Finding("cache", f"{root} cannot be written", elsewhere)
    else:
        free = shutil.disk_usage(nearest).free
        fix = f"free some space, or {elsewhere}" if free < ROOM_FOR_DEFAULT_MODEL else ""
        yield Finding("cache", f"{root}, {size_text(free)} free", fix)
    for name, text in contents(root):
        yield Finding(f"  {name}", text)
