"""Turns spoken-style commands, one a line on standard input, into function calls, offline.

echo "uh, lights off in the bedroom" | python voice_commands.py MODEL.gguf

The first run learns from voice_commands.jsonl and saves the task. Later runs only load it.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Literal

import tokentrie

EXAMPLES = Path(__file__).with_suffix(".jsonl")
SURE_ENOUGH = 0.7  # `tokentrie eval --task voice_commands.task` shows what a threshold buys


def set_timer(minutes: int) -> str:
    """Start a countdown."""
    return f"timer set for {minutes} min"


def switch_lights(room: Literal["bedroom", "kitchen", "hall", "bathroom"], on: bool) -> str:
    """Turn the lights in a room on or off."""
    return f"{room} lights {'on' if on else 'off'}"


def phone(contact: str) -> str:
    """Ring someone."""
    return f"calling {contact}"


TOOLS = {tool.__name__: tool for tool in (set_timer, switch_lights, phone)}


def open_task(sdk: tokentrie.SDK, path: Path, encoder: str | None) -> tokentrie.Task:
    if not path.exists():
        with EXAMPLES.open(encoding="utf-8") as lines:
            sdk.learn(map(json.loads, lines), tools=[*TOOLS.values()], encoder=encoder).save(path)
    return tokentrie.Task.load(path)


def obey(result: tokentrie.Result) -> str:
    """Some examples have no call. Without them, every remark would be forced into an action."""
    if not result.tool_calls:
        return "nothing to do"
    if (result.probability or 0) < SURE_ENOUGH:
        return "please say that again"
    return "; ".join(TOOLS[call.name](**call.arguments) for call in result.tool_calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a local GGUF file")
    parser.add_argument("--encoder", help="a sentence encoder's GGUF file, which is more accurate")
    parser.add_argument("--task", type=Path, default=Path("voice_commands.task"))
    arguments = parser.parse_args()
    with tokentrie.SDK(arguments.model, n_ctx=1024) as sdk:
        task = open_task(sdk, arguments.task, arguments.encoder)
        for command in filter(None, map(str.strip, sys.stdin)):
            try:
                print(obey(sdk.generate(command, task=task)), flush=True)
            except tokentrie.GenerationError as error:
                print(f"not understood: {error}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except tokentrie.Error as error:
        sys.exit(str(error))
