"""Turns spoken-style commands, one a line on standard input, into function calls, offline.

echo "uh, lights off in the bedroom" | python voice_commands.py MODEL.gguf

The first run learns from voice_commands.jsonl and saves the task. Later runs only load it.
A command that lacks a value, such as "turn the light on", is asked about: "Which room?"
"""

import argparse
import collections
import sys
from pathlib import Path
from typing import Any, Literal

import tokentrie

EXAMPLES = Path(__file__).with_suffix(".jsonl")
SURE_ENOUGH = 0.7  # `tokentrie eval --task voice_commands.task` shows what a threshold buys
HISTORY = 24  # messages, since a task looks back 12 turns at most
QUESTIONS = {"room": "Which room?", "on": "On or off?", "minutes": "How long?", "contact": "Who?"}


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
        sdk.learn(EXAMPLES, tools=[*TOOLS.values()], encoder=encoder).save(path)
    return tokentrie.Task.load(path)


class Assistant:
    """Makes the calls that are sound, and asks back about one that lacks a value."""

    def __init__(self, sdk: tokentrie.SDK, task: tokentrie.Task) -> None:
        self._sdk, self._task = sdk, task
        self._messages: collections.deque[dict[str, Any]] = collections.deque(maxlen=HISTORY)

    def hear(self, said: str) -> str:
        message = {"role": "user", "content": said}
        result = self._sdk.generate(
            [*self._messages, message], task=self._task, min_probability=SURE_ENOUGH
        )
        doubts = [call for call in result.withheld_calls if call.reason != "not_asked"]
        reply = "; ".join([*map(run, result.tool_calls), *map(ask_about, doubts[:1])])
        answer = {"role": "assistant", "content": reply, "tool_calls": result.tool_calls}
        self._messages += message, answer
        return reply or "nothing to do"


def run(call: tokentrie.ToolCall) -> str:
    return TOOLS[call.name](**call.arguments)


def ask_about(call: tokentrie.WithheldCall) -> str:
    if call.reason == "unsure" or not call.fields:
        return "please say that again"
    field = call.fields[0]
    question = QUESTIONS[field]
    return question if call.reason == "missing" else f"I don't know that one. {question}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a local GGUF file")
    parser.add_argument("--encoder", help="a sentence encoder's GGUF file, which is more accurate")
    parser.add_argument("--task", type=Path, default=Path("voice_commands.task"))
    arguments = parser.parse_args()
    with tokentrie.SDK(arguments.model, n_ctx=1024) as sdk:
        assistant = Assistant(sdk, open_task(sdk, arguments.task, arguments.encoder))
        for command in filter(None, map(str.strip, sys.stdin)):
            try:
                print(assistant.hear(command), flush=True)
            except tokentrie.GenerationError as error:
                print(f"not understood: {error}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except tokentrie.Error as error:
        sys.exit(str(error))
