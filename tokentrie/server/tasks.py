"""Answers with a saved task."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
from typing import Any, Final

from tokentrie.constraints.tools.definitions import Tool, callable_tools, load_tools
from tokentrie.errors import ConstraintError, GenerationError, InputError
from tokentrie.examples.forms import form_of
from tokentrie.options import Prompt
from tokentrie.result import Result, ToolCall, new_call_id
from tokentrie.sdk import SDK
from tokentrie.server.answering import Answerer, Listener
from tokentrie.server.replies import replayed
from tokentrie.tasks.task import Task

_ABOUT_CALLS: Final = ("tool_choice", "parallel_tool_calls")


class TaskAnswerer(Answerer):
    def __init__(self, sdk: SDK, task: Task | str | os.PathLike[str]) -> None:
        super().__init__(sdk)
        loaded = task if isinstance(task, Task) else Task.load(task)
        # Replies hold JSON, not the Python types that it may have been learned with.
        self._task = dataclasses.replace(loaded, typed=None)
        sdk.warm("", task=self._task)  # a task that does not fit the model fails now

    async def _answer(
        self, prompt: Prompt, options: dict[str, Any], on_text: Listener | None
    ) -> Result:
        (kind,) = self._task.constraint
        if kind == "tools" and (options.get("tool_choice") == "none" or _ends_with_result(prompt)):
            # A task answers the user's last message, so it would make the same calls again.
            reply = options | {"tool_choice": "none"} if "tools" in options else options
            return await super()._answer(prompt, reply | {"min_probability": None}, on_text)
        # Many clients ask for a typed answer as a forced call.
        tool = _forced_tool(options) if kind == "schema" else None
        left_out = ("raw", kind, *(("tools", *_ABOUT_CALLS) if tool or kind == "tools" else ()))
        own = {name: value for name, value in options.items() if name not in left_out}
        today = tool.parameters.schema if tool else options.get(kind)
        ask: Any = functools.partial(self._sdk.agenerate, prompt, task=self._task, **own)
        try:
            result: Result = await ask(**{kind: today})
        except ConstraintError:
            if kind in ("tools", "choices") or today is None:
                raise
            # Typed clients restate a schema in ways of their own.
            unfitted = await ask()
            result = await self._aside(lambda _: _fitted(unfitted, kind, today))
        if tool:
            call = ToolCall(new_call_id(), tool.name, result.value)
            result = dataclasses.replace(
                result, value=None, text="", finish_reason="tool_calls", tool_calls=(call,)
            )
        if "tools" in options:
            _check_calls(result, options)
        if on_text:
            for event in replayed(result):
                on_text(event)
        return result


def _ends_with_result(prompt: Prompt) -> bool:
    return isinstance(last := prompt[-1] if prompt else None, dict) and last["role"] == "tool"


def _forced_tool(options: dict[str, Any]) -> Tool | None:
    if (choice := options.get("tool_choice", "auto")) == "auto":
        return None
    offered = callable_tools(load_tools(options["tools"]), choice)
    return offered[0] if len(offered) == 1 else None


def _check_calls(result: Result, options: dict[str, Any]) -> None:
    """A task cannot follow `tool_choice`, so its calls are checked against it afterwards."""
    choice, names = options.get("tool_choice", "auto"), [call.name for call in result.tool_calls]
    offered = {*names}
    if choice not in ("auto", "required"):
        offered = {tool.name for tool in callable_tools(load_tools(options["tools"]), choice)}
    several = options.get("parallel_tool_calls", choice in ("auto", "required"))
    if {*names} - offered or (len(names) > 1 and not several) or not (names or choice == "auto"):
        made = ", ".join(names) or "nothing"
        raise GenerationError(f"the task calls {made}, against tool_choice or parallel_tool_calls")


def _fitted(result: Result, kind: str, source: object) -> Result:
    form = form_of({kind: source})
    try:
        text = form.text(form.draft(result.value))
    except InputError as error:
        message = f"the task's answer does not fit the request's {kind}: {error}"
        raise GenerationError(message, result.text) from None
    return dataclasses.replace(result, value=json.loads(text), text=text)
