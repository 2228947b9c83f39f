"""Requests and helpers that the SDK's tests share."""

import subprocess
import sys
import textwrap
from pathlib import Path

from tokentrie import Skeleton, Span


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


STRING, INTEGER, BOOLEAN = ({"type": name} for name in ("string", "integer", "boolean"))
PERSON = record(name=STRING, age=INTEGER, mood={"enum": ["happy", "sad"]}, ok=BOOLEAN)
ADA = "Ada is 36 years old and very happy."
REPLY = Skeleton(
    [
        Span.literal('{"action":'),
        Span.enum(["REPLY", "SEND", "SEND_MESSAGE"], "action"),
        Span.literal(',"count":'),
        Span.number("count"),
        Span.literal(',"text":'),
        Span.string("text"),
        Span.literal("}"),
    ]
)


def chat(system, user):
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def written(result):
    return result.stats.forced_tokens + result.stats.sampled_tokens


def forget(sdk):
    """Makes the prompt cache cold."""
    forget_in(sdk._session.engine)


def forget_in(engine):
    engine.slots.reset()
    for snapshot in engine.prefixes.known():
        engine.prefixes.forget(snapshot)


def run_python(code, *arguments):
    """The output of a program, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.strip()
