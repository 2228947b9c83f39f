"""What the benchmarks share: arguments, workloads, tables and fresh processes."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, TypeAlias, TypeVar

if TYPE_CHECKING:
    from tokentrie import SDK

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]

ROOT: Final = Path(__file__).resolve().parent.parent
SHIPPED: Final = ROOT / "benchmarks" / "workloads"
MAX_TOKENS: Final = 256


def make_parser(
    doc: str | None, *, workloads: bool = True, model: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    if workloads:
        parser.add_argument("workloads", type=Path, nargs="?", default=SHIPPED, help="a folder")
    if model:
        parser.add_argument("--model", type=_absolute, required=True, help="a GGUF file")
        parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    return parser


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def add_selection(parser: argparse.ArgumentParser, flag: str, names: Sequence[str]) -> None:
    parser.add_argument(flag, nargs="+", choices=list(names), default=list(names))


def workload_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.iterdir() if path.suffix in (".json", ".jsonl"))


def load_workload(folder: Path, name: str) -> list[Json]:
    """Requests, each with `messages`, a constraint and `expected`. See README.md for the forms."""
    if (path := folder / f"{name}.jsonl").exists():
        with path.open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]
    shared = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    prefix = [{"role": "system", "content": shared["system"]}]
    for question, answer in shared["examples"]:
        text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        prefix += [{"role": "user", "content": question}, {"role": "assistant", "content": text}]
    return [
        {"messages": [*prefix, {"role": "user", "content": request.pop("user")}]}
        | constraint_of(shared)
        | request
        for request in shared["requests"]
    ]


def constraint_of(request: Json) -> Json:
    return {key: request[key] for key in ("choices", "schema", "skeleton") if key in request}


def options_of(request: Json) -> Json:
    """The keywords of `generate`."""
    return {"max_tokens": MAX_TOKENS, **constraint_of(request), **request.get("options", {})}


def number_prefixes(requests: Sequence[Json]) -> list[Json]:
    """Copies with the number of their `prefix`, and `cold` if they are the first to have it."""
    numbers: dict[str, int] = {}
    numbered = []
    for request in requests:
        key = json.dumps(request["messages"][:-1])
        cold = key not in numbers
        numbered.append({**request, "cold": cold, "prefix": numbers.setdefault(key, len(numbers))})
    return numbered


def with_text(request: Json, text: str) -> Json:
    """The request with another last message."""
    return {**request, "messages": [*request["messages"][:-1], {"role": "user", "content": text}]}


def forget_requests(cache: str) -> None:
    """Leaves in a cache only what is known of the model and the device."""
    for kind in ("constraints", "prefixes"):
        shutil.rmtree(Path(cache) / kind, ignore_errors=True)


def fresh_sdk(model: str, threads: int | None, cache: str, *, kernels: bool = True) -> SDK:
    from tokentrie import SDK

    forget_requests(cache)
    return SDK(model, threads=threads, cache_dir=cache, kernels=kernels)


def timed(action: Callable[..., T], *arguments: Any, **keywords: Any) -> tuple[float, T]:
    """Milliseconds, and the result."""
    start = time.perf_counter()
    result = action(*arguments, **keywords)
    return 1e3 * (time.perf_counter() - start), result


def memory_mib(pid: int | str, field: str) -> float:
    """`VmRSS` or its peak, `VmHWM`. Unlike getrusage's peak, it does not start at the parent's."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def call_in_process(module: str, function: str, *arguments: Any, python: str | None = None) -> Any:
    """Calls a function of a benchmark module in a new interpreter. All values are JSON."""
    code = (
        f"import json, sys; from benchmarks.{module} import {function}; "
        f"print(); print(json.dumps({function}(*json.load(sys.stdin))))"
    )
    output = subprocess.check_output(
        [python or sys.executable, "-c", code], input=json.dumps(arguments), text=True, cwd=ROOT
    )
    return json.loads(output.splitlines()[-1])


def table(rows: Sequence[Json]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}"
        return "-" if value is None else str(value)

    columns = list(dict.fromkeys(key for row in rows for key in row))
    rule = ["---" if isinstance(rows[0].get(key), str) else "--:" for key in columns]
    lines = [columns, rule, *([cell(row.get(key)) for key in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def report(rows: Sequence[Json], path: Path | None) -> None:
    print(table(rows))
    if path:
        path.write_text(json.dumps(rows, indent=1))


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
