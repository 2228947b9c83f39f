"""`tokentrie generate`."""

import dataclasses
import sys
from argparse import Namespace

from tokentrie import SDK, InputError, Reasoning, Request, Result, Text
from tokentrie.cli import inputs
from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.json_lines import answer_lines
from tokentrie.cli.output import Exit, tell, to_json
from tokentrie.cli.requests import Requests
from tokentrie.options import Settings


def run(arguments: Namespace) -> Exit:
    names = (field.name for field in dataclasses.fields(Settings))
    settings = {
        name: value for name in names if (value := getattr(arguments, name, None)) is not None
    }
    Settings(**settings)  # all that can be checked is, before the wait for the model
    constraint = inputs.read_constraint(arguments)

    if arguments.jsonl is not None:
        if arguments.prompt is not None:
            raise InputError("with --jsonl the prompts are in the lines, not in an argument")
        if arguments.timeout is not None:
            raise InputError("--timeout cannot apply to --jsonl, whose lines run together")
        with (
            inputs.opened(arguments.jsonl) as file,
            open_sdk(arguments, kernels=arguments.kernels) as sdk,
        ):
            requests = Requests(sdk, constraint, settings, arguments.system)
            return answer_lines(file, requests, stats=arguments.stats)

    prompt = inputs.read_prompt(arguments.prompt)
    with open_sdk(arguments, kernels=arguments.kernels) as sdk:
        request = Requests(sdk, constraint, settings, arguments.system).make(prompt)
        result = (_stream if arguments.stream else _print)(sdk, request)
    if result.finish_reason == "length":
        tell("the answer was cut short at the token limit")
    if arguments.stats:
        counts = dataclasses.asdict(result.stats)
        print(to_json({**counts, "probability": result.probability}), file=sys.stderr)
    return Exit.OK


def _print(sdk: SDK, request: Request) -> Result:
    result = sdk.generate(request.prompt, **request.options)
    print(result.text, flush=True)
    return result


def _stream(sdk: SDK, request: Request) -> Result:
    events = sdk.stream(request.prompt, **request.options)
    try:
        while not isinstance(event := next(events), Result):
            if isinstance(event, Text | Reasoning):
                file = sys.stdout if isinstance(event, Text) else sys.stderr
                print(event.text, end="", file=file, flush=True)
        return event
    finally:
        print(flush=True)  # an error starts on a line of its own
