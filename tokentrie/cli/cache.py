"""`tokentrie cache info|clear`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from tokentrie.cache import BUDGETS, DiskCache
from tokentrie.cli.arguments import cache_root
from tokentrie.cli.output import Exit, size_text
from tokentrie.errors import InputError
from tokentrie.models.store import entry_files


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
    for file in entry_files(root, ".gguf"):
        yield "model", f"{file.name}, {size_text(file.stat().st_size)}"
    for receipt in entry_files(root, ".json"):
        if not receipt.with_suffix(".gguf").exists():
            yield "model", f"{receipt.stem}, a link to Hugging Face's cache"


def _clear(root: Path, *, models: bool) -> None:
    disk, converted = DiskCache(root), entry_files(root, ".gguf")
    freed = sum(size for _, size in disk.usage().values())
    disk.clear()
    if models:
        for file in entry_files(root, ".json") + converted:  # no receipt may outlive its model
            freed += file.stat().st_size
            file.unlink()
    print(f"removed {size_text(freed)} from {root}")
    if converted and not models:
        print(f"converted models kept: {len(converted)}; add --models to remove them")
