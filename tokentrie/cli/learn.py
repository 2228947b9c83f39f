"""`tokentrie learn`."""

import dataclasses
import functools
import os
import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from tokentrie import SDK, ExampleWarning, InputError, Task
from tokentrie.checks import parse_now
from tokentrie.cli import inputs, reports
from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.examples import read_examples
from tokentrie.cli.output import Exit, check_outputs, shows_progress, size_text, tell
from tokentrie.examples.forms import form_of
from tokentrie.reports.tables import field_text, shortened
from tokentrie.tasks.host import AUTO


def run(arguments: Namespace) -> Exit:
    check_outputs(arguments, arguments.output, arguments.html)
    given, examples = inputs.read_constraint(arguments), None
    if (old := given.get("task")) and (arguments.encoder != AUTO or arguments.language):
        raise InputError("a task that is taught keeps its encoder and its language")
    if arguments.file is not None:
        examples = read_examples(arguments, old.constraint if old else given or None)
    elif old or not (given and form_of(given).is_choice):
        raise InputError("give a file of examples; only --choices can be learned without any")
    with open_sdk(arguments) as sdk:
        learn = _learner(sdk, examples.constraint if examples else given, old, arguments)
        task = examples.apply(learn) if examples else learn([])
    with warnings.catch_warnings(record=True) as losses:
        warnings.simplefilter("always", ExampleWarning)
        with_encoder, with_examples = not arguments.link_encoder, arguments.with_examples
        task.save(arguments.output, with_encoder=with_encoder, with_examples=with_examples)
    # The mistakes of a taught task are mostly older examples, which have no row here.
    report = dataclasses.replace(task.report, mistakes=()) if old else task.report
    reports.show(report, arguments, examples)
    if examples:
        examples.note(examples.by_row(task.problems))
    for loss in losses:
        tell(str(loss.message))
    methods = ", ".join(f"{field_text(name)} is {how}" for name, how in task.fields.items())
    size = size_text(os.path.getsize(os.path.expanduser(arguments.output)))
    tell(shortened(f"saved {arguments.output} ({size}): {methods}", 400))
    return Exit.OK


def _learner(
    sdk: SDK, constraint: dict[str, Any], old: Task | None, arguments: Namespace
) -> Callable[[list[dict[str, Any]]], Task]:
    options: dict[str, Any] = {"now": parse_now(arguments.now), "progress": shows_progress()}
    if old:
        return functools.partial(sdk.teach, old, **options)
    encoder = None if arguments.encoder.lower() == "none" else arguments.encoder
    options |= {"encoder": encoder, "language": arguments.language}
    return functools.partial(sdk.learn, **options, **constraint)
