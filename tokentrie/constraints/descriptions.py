"""What the model is told about a constraint when the prompt is a plain string."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tokentrie.constraints.skeleton import Skeleton


def of_schema(schema: Mapping[str, Any]) -> str:
    return f"Answer in JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}"


def of_choices(choices: Sequence[str]) -> str:
    return f"Answer with one of: {', '.join(choices)}" if len(choices) <= 200 else ""


def of_regex(pattern: str) -> str:
    return f"Answer with text that matches this regular expression: {pattern}"


def of_skeleton(skeleton: Skeleton) -> str:
    parts = [
        span.value or "" if span.kind == "literal" else f"<{span.kind}>" for span in skeleton.spans
    ]
    return f"Answer in this form: {''.join(parts)}"
