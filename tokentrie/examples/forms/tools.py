"""The form of tools."""

from __future__ import annotations

import dataclasses
from collections.abc import Container
from typing import Any

from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.schema import shapes
from tokentrie.constraints.tools.definitions import load_tools
from tokentrie.errors import ConstraintError, InputError
from tokentrie.examples.forms.base import Compile
from tokentrie.examples.forms.schema import SchemaForm
from tokentrie.examples.validity import Shapes
from tokentrie.result import Result, ToolCall, new_call_id


def listed_calls(expected: Any, names: Container[str]) -> list[dict[str, Any]]:
    calls = [expected] if isinstance(expected, dict) else [] if expected is None else expected
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise InputError('the answer must be a list of {"name": ..., "arguments": ...}')
    for call in calls:
        if not isinstance(name := call.get("name"), str) or name not in names:
            raise InputError(f"there is no tool named {name!r:.80}")
    return [{**call, "arguments": call.get("arguments") or {}} for call in calls]


class ToolsForm(SchemaForm):
    """Calls are a JSON list here, so a task owes nothing to a model's own format for them."""

    makes_calls = True

    def _open(self, source: Any, compile: Compile) -> tuple[Constraint, Shapes, Any]:
        self._tools = tools = load_tools(source)
        if not tools:
            raise ConstraintError("a task needs at least one tool")
        self.tool_names = [*tools]
        self.glosses = {name: tool.description for name, tool in tools.items()}
        calls, saved = [], [tool.to_json() for tool in tools.values()]
        for name, tool in tools.items():
            # An $id makes the parameters a document of their own, so that their references hold.
            arguments = {**tool.parameters.schema, "$id": "parameters"}
            members = {"name": {"const": name}, "arguments": arguments}
            calls.append({"type": "object", "properties": members, "required": list(members)})
        return *super()._open({"type": "array", "items": {"anyOf": calls}}, compile)[:2], saved

    def _unpacked(self, expected: Any) -> Any:
        return listed_calls(expected, self._tools)

    def finish(self, result: Result) -> Result:
        calls = []
        for call in result.value:
            arguments: Any = self._tools[call["name"]].parameters.load(
                shapes.spell(call["arguments"])
            )
            calls.append(ToolCall(new_call_id(), call["name"], arguments))
        if not calls:
            return dataclasses.replace(result, value="", text="")
        return dataclasses.replace(
            result, value=None, text="", finish_reason="tool_calls", tool_calls=tuple(calls)
        )
