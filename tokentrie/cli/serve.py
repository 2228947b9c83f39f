"""`tokentrie serve`."""

import os
from argparse import Namespace
from pathlib import Path

from tokentrie import InputError, Task
from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.output import Exit


def run(arguments: Namespace) -> Exit:
    from tokentrie.server import serve

    key = arguments.api_key
    serve(
        lambda: open_sdk(arguments),
        tasks=_tasks(arguments.task or []),
        host=arguments.host,
        port=arguments.port,
        api_key=(os.environ.get("TOKENTRIE_API_KEY") or None) if key is None else key,
        allowed_hosts=tuple(arguments.allow_host or ()),
    )
    return Exit.OK


def _tasks(files: list[str]) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for file in files:
        if (name := Path(file).name.removesuffix(".task")) in tasks:
            raise InputError(f"two tasks would be named {name!r}; rename one of the files")
        tasks[name] = Task.load(file)
    return tasks
