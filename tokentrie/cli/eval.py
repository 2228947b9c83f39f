"""`tokentrie eval`."""

import functools
from argparse import Namespace

from tokentrie import InputError
from tokentrie.cli import inputs, reports
from tokentrie.cli.arguments import open_sdk, settings_of
from tokentrie.cli.examples import read_examples
from tokentrie.cli.output import Exit, check_outputs, shows_progress
from tokentrie.task_requests import constraint_in_force


def run(arguments: Namespace) -> Exit:
    check_outputs(arguments, arguments.html)
    settings, given = settings_of(arguments), inputs.read_constraint(arguments)
    task = given.get("task")
    if arguments.file is None:
        if task is None:
            raise InputError("give a file of examples, or --task alone for the task's own report")
        reports.show(task.report, arguments, None)
        return Exit.OK
    examples = read_examples(arguments, constraint_in_force(given) or None)
    options = {**(given or examples.constraint), **settings, "progress": shows_progress()}
    with open_sdk(arguments) as sdk:
        report = examples.apply(functools.partial(sdk.evaluate, **options))
    reports.show(report, arguments, examples)
    examples.note(examples.by_row(report.problems))
    return Exit.OK
