"""`tokentrie generate`."""

import dataclasses
import sys
from argparse import Namespace

from tokentrie import SDK, InputError, Reasoning, Request, Result, Task, Text, text_files
from tokentrie.cli import inputs
from tokentrie.cli.arguments import open_sdk, settings_of
from tokentrie.cli.json_lines import answer_lines
from tokentrie.cli.output import Exit, tell, to_json
from tokentrie.cli.requests import Requests
from tokentrie.errors import NoAnswerError


def run(arguments: Namespace) -> Exit:
    settings, constraint = settings_of(arguments), inputs.read_constraint(arguments)
    if arguments.task is not None and (arguments.system is not None or arguments.raw):
        raise InputError("--system and --raw cannot be used with --task, which reads only the text")

    if arguments.jsonl is not None:
        if arguments.prompt is not None:
            raise InputError("with --jsonl the prompts are in the lines, not in an argument")
        if arguments.timeout is not None:
            raise InputError("--timeout cannot apply to --jsonl, whose lines run together")
        with (
            text_files.opened(arguments.jsonl) as file,
            open_sdk(arguments) as sdk,
        ):
            requests = Requests(sdk, constraint, settings, arguments.system)
            return answer_lines(file, requests, stats=arguments.stats)

    prompt = inputs.read_prompt(arguments.prompt)
    with open_sdk(arguments, repack=False) as sdk:  # one answer would not repay it
        request = Requests(sdk, constraint, settings, arguments.system).make(prompt)
        try:
            result = (_stream if arguments.stream else _print)(sdk, request)
        except NoAnswerError as error:
            tell(f"{error}: {to_json(error.details)}")
            return Exit.NO_ANSWER
    for call in result.withheld_calls:
        shown = {key: value for key, value in dataclasses.asdict(call).items() if key != "id"}
        tell(f"withheld a call: {to_json(shown)}")
    if result.finish_reason == "length":
        tell("the answer was cut short at the token limit")
    if arguments.stats:
        counts = dataclasses.asdict(result.stats)
        print(to_json({**counts, "probability": result.probability}), file=sys.stderr)
    return Exit.OK


def _print(sdk: SDK, request: Request) -> Result:
    result = sdk.generate(request.prompt, **request.options)
    print(result.text + _calls(result, request), flush=True)
    return result


def _calls(result: Result, request: Request) -> str:
    """A task for tools answers with a list of calls, even an empty one."""
    calls = [{"name": call.name, "arguments": call.arguments} for call in result.tool_calls]
    task = request.options.get("task")
    return (
        to_json(calls) if calls or (isinstance(task, Task) and "tools" in task.constraint) else ""
    )


def _stream(sdk: SDK, request: Request) -> Result:
    events = sdk.stream(request.prompt, **request.options)
    try:
        while not isinstance(event := next(events), Result):
            if isinstance(event, Text | Reasoning):
                file = sys.stdout if isinstance(event, Text) else sys.stderr
                print(event.text, end="", file=file, flush=True)
        print(_calls(event, request), end="")
        return event
    finally:
        print(flush=True)  # an error starts on a line of its own
