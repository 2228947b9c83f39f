"""`tokentrie cache info|clear`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from tokentrie.cache import BUDGETS, DiskCache
from tokentrie.cli.arguments import cache_root
from tokentrie.cli.output import Exit, size_text
from tokentrie.errors import InputError


def run(arguments: Namespace) -> Exit:
    root = cache_root(arguments)
    if arguments.action == "clear":
        _clear(root, models=arguments.models)
    elif arguments.models:
        raise InputError("--models goes with `cache clear`; `cache info` always lists them")
    else:
        for name, text in [("folder", str(root)), *contents(root)]:
            print(f"{name:<14}{text}")
    return Exit.OK


def contents(root: Path) -> Iterator[tuple[str, str]]:
    for kind, (count, size) in DiskCache(root).usage().items():
        yield kind, f"{count} files, {size_text(size)} of {size_text(BUDGETS[kind])}"
    for file in _model_files(root, ".gguf"):
        yield "model", f"{file.name}, {size_text(file.stat().st_size)}"
    for receipt in _model_files(root, ".json"):
        if not receipt.with_suffix(".gguf").exists():
            yield "model", f"{receipt.stem}, a link to Hugging Face's cache"


def _model_files(root: Path, suffix: str) -> list[Path]:
    """Only those named as `ModelEntry` names them: the folder may hold the user's own models."""
    return sorted(root.glob(f"models/*-*-{'[0-9a-f]' * 12}{suffix}"))


def _clear(root: Path, *, models: bool) -> None:
    disk, converted = DiskCache(root), _model_files(root, ".gguf")
    freed = sum(size for _, size in disk.usage().values())
    disk.clear()
    if models:
        for file in _model_files(root, ".json") + converted:  # no receipt may outlive its model
            freed += file.stat().st_size
            file.unlink()
    print(f"removed {size_text(freed)} from {root}")
    if converted and not models:
        print(f"converted models kept: {len(converted)}; add --models to remove them")
