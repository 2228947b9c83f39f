"""What the model is told about a constraint when the prompt is a plain string."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tokentrie.constraints.outlines import outline
from tokentrie.constraints.skeleton import Skeleton
from tokentrie.constraints.tools import Tool, write_call


def of_schema(schema: Mapping[str, Any]) -> str:
    return f"Answer in JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}"


def of_choices(choices: Sequence[str]) -> str:
    return f"Answer with one of: {', '.join(choices)}" if len(choices) <= 200 else ""


def of_tools(tools: Iterable[Tool]) -> list[str]:
    """Turns of the user and the assistant in alternation, since some templates have no system."""
    lines = [f"{t.name} {outline(t.parameters.schema)}: {t.description}" for t in tools]
    return [
        f"You can call tools. To call one, reply only with {write_call('NAME', '{...}')}\n"
        "If no tool fits, answer in plain words.\n\n"
        'Tools:\nplay_song {"title": string}: Play a song.\n\nPlay Yesterday',
        write_call("play_song", '{"title": "Yesterday"}'),
        "How many legs has a spider?",
        "A spider has eight legs.",
        "Tools:\n" + "\n".join(lines),
        "OK.",
    ]


def of_result(content: str) -> str:
    return f"<tool_response>\n{content}\n</tool_response>"


def of_regex(pattern: str) -> str:
    return f"Answer with text that matches this regular expression: {pattern}"


def of_skeleton(skeleton: Skeleton) -> str:
    parts = [
        span.value or "" if span.kind == "literal" else f"<{span.kind}>" for span in skeleton.spans
    ]
    return f"Answer in this form: {''.join(parts)}"
