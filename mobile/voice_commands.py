"""Turns spoken-style commands, one a line on standard input, into typed actions, offline.

echo "uh, lights off in the bedroom" | python voice_commands.py MODEL.gguf
"""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from typing import Literal

import tokentrie


@dataclass
class Timer:
    minutes: int


@dataclass
class Lights:
    room: Literal["bedroom", "kitchen", "hall", "bathroom"]
    state: Literal["on", "off"]


@dataclass
class Call:
    contact: str


@dataclass
class Chat:
    """Anything else. Without it, every remark would be forced into an action."""


Action = Timer | Lights | Call | Chat
ACTIONS = {kind.__name__.lower(): kind for kind in (Timer, Lights, Call, Chat)}
EXAMPLES: dict[str, Action] = {
    "um, give me a timer for 12 minutes": Timer(12),
    "could you switch the hall light on": Lights("hall", "on"),
    "ring Priya for me": Call("Priya"),
    "what a lovely day": Chat(),
    "turn off the bathroom lights, thanks": Lights("bathroom", "off"),
    "start a three minute timer": Timer(3),
    "how tall is a giraffe": Chat(),
    "call my dentist": Call("dentist"),
    "kitchen lights off": Lights("kitchen", "off"),
    "wake me in forty minutes": Timer(40),
}
# Small models follow examples better than instructions. These tokens are evaluated only once.
PROMPT = "".join(
    f"Heard: {heard}\nAction: {type(action).__name__.lower()} {json.dumps(asdict(action))}\n\n"
    for heard, action in EXAMPLES.items()
)


def route(sdk: tokentrie.SDK, command: str) -> Action:
    prompt = f"{PROMPT}Heard: {command}\nAction:"
    name = sdk.generate(prompt, raw=True, choices=[f" {name}" for name in ACTIONS]).value
    schema = ACTIONS[name.strip()]
    action: Action = sdk.generate(f"{prompt}{name} ", raw=True, schema=schema, max_tokens=48).value
    return action


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a local GGUF file")
    try:
        sdk = tokentrie.SDK(parser.parse_args().model, n_ctx=1024)
    except tokentrie.Error as error:
        sys.exit(str(error))
    with sdk:
        for command in filter(None, map(str.strip, sys.stdin)):
            try:
                print(route(sdk, command), flush=True)
            except tokentrie.Error as error:
                print(f"not understood: {error}", flush=True)


if __name__ == "__main__":
    main()
