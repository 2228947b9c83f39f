"""`tokentrie label`."""

import contextlib
import datetime
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from tokentrie import Error, GenerationError, InputError, Request, Result, Task
from tokentrie.checks import check_number, parse_now
from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.examples import read_texts
from tokentrie.cli.output import Exit, check_outputs, shows_progress, tell
from tokentrie.examples.files.writing import as_file
from tokentrie.examples.forms import form_of
from tokentrie.json_data import as_data
from tokentrie.messages import last_said
from tokentrie.tasks.labelling import by_worth
from tokentrie.tasks.plans.plan import expression_kinds, top_fields


def run(arguments: Namespace) -> Exit:
    check_outputs(arguments, arguments.output)
    check_number("--top", 1 if arguments.top is None else arguments.top, 1, sys.maxsize, whole=True)
    now = parse_now(arguments.now) or datetime.datetime.now().replace(microsecond=0)
    task, texts = Task.load(arguments.task), read_texts(arguments)
    rows = [{"text": each["text"], "now": each["now"] or now} for each in texts.rows]
    with open_sdk(arguments) as sdk:
        sdk.warm("", task=task)
        requests = [Request(row["text"], now=row["now"]) for row in rows]
        shown = shows_progress()
        answers = sdk.generate_many(requests, task=task, progress=shown, return_errors=True)
    failed = {at: each for at, each in enumerate(answers) if isinstance(each, Error)}
    if other := next(
        (e for e in failed.values() if not isinstance(e, GenerationError | InputError)), None
    ):
        raise other
    bad = {at: str(each) for at, each in failed.items() if isinstance(each, InputError)}
    texts.drop([(texts.number(at), fault) for at, fault in bad.items()])
    is_dated = bool({"date", "time", "datetime"} & expression_kinds(task.learned.plan))
    rows = [
        {"text": row["text"], **_answer(each, task)} | ({"now": row["now"]} if is_dated else {})
        for at, (row, each) in enumerate(zip(rows, answers, strict=True))
        if at not in bad
    ]
    said, values = [last_said(row["text"]) for row in rows], [row.get("expected") for row in rows]
    order = by_worth(said, values, [row["probability"] for row in rows])
    rows, name = [rows[at] for at in order[: arguments.top]], arguments.output
    is_json = (name or "").lower().endswith((".jsonl", ".ndjson", ".json"))
    unanswered = sum("expected" not in row for row in rows)
    if not is_json and (blank := _blank(task)):
        rows = [{"text": row["text"], "expected": blank, **row} for row in rows]
    data = as_file(rows, is_csv=not is_json).encode()
    if name is None:
        sys.stdout.buffer.write(data)
    else:
        Path(os.path.expanduser(name)).write_bytes(data)
    tell(f"wrote {len(rows)} of {len(order)} texts, {unanswered} of them without an answer")
    return Exit.OK


def _blank(task: Task) -> dict[str, None]:
    """An empty cell for each field, unless a row of those would be read as an answer."""
    form, blank = form_of(task.constraint), dict.fromkeys(top_fields(task.learned.plan))
    with contextlib.suppress(InputError):
        form.draft(blank)
        return {}
    return blank if "schema" in task.constraint else {}


def _answer(result: Result | Error, task: Task) -> dict[str, Any]:
    if isinstance(result, Error):
        return {"probability": 0.0}
    value = result.tool_calls if "tools" in task.constraint else result.value
    return {"expected": as_data(value), "probability": round(result.probability or 0, 3)}
