"""Tool definitions, and the one form in which a model writes a call."""

from __future__ import annotations

import inspect
import json
import secrets
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final

from tokentrie.constraints.payload import expect, items, mapping, optional
from tokentrie.constraints.python_types import TypedSchema, typed_schema
from tokentrie.constraints.schema_reader import read_schema
from tokentrie.errors import ConstraintError
from tokentrie.result import ToolCall

MAX_TOOLS: Final = 1024

# The tags of the Hermes convention, which many models are trained on. No JSON answer starts so.
CALL_OPENING: Final = "<tool_call>\n"
CALL_MARK: Final = b"<tool_"
"""An answer is a call if and only if it starts with this."""

_KEPT_FUNCTIONS: Final = 256
_NO_PARAMETERS: Final[dict[str, Any]] = {"type": "object", "properties": {}}
_typing: Final[Any] = typing  # for types that are built at run time


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: TypedSchema


def load_tools(source: object) -> dict[str, Tool]:
    definitions = items(source, "tools")
    if len(definitions) > MAX_TOOLS:
        raise ConstraintError(f"at most {MAX_TOOLS} tools can be given, not {len(definitions)}")
    tools: dict[str, Tool] = {}
    for index, definition in enumerate(definitions):
        if inspect.isfunction(definition) or inspect.ismethod(definition):
            tool = _from_function(definition)
        else:
            tool = _from_definition(definition, f"tool {index}")
        if tool.name in tools:
            raise ConstraintError(f"two tools are named {tool.name!r:.80}")
        tools[tool.name] = tool
    return tools


def callable_tools(tools: Mapping[str, Tool], choice: object) -> list[Tool]:
    """Those that `tool_choice` lets the model call."""
    if choice == "required" and not tools:
        raise ConstraintError('tool_choice="required" needs at least one tool')
    if choice in ("auto", "required", "none"):
        return [] if choice == "none" else list(tools.values())
    name = choice if isinstance(choice, str) else _function_of(choice, "tool_choice").get("name")
    if not isinstance(name, str) or name not in tools:
        raise ConstraintError(
            f'tool_choice must be "auto", "required", "none" or a tool\'s name, not {name!r:.80}'
        )
    return [tools[name]]


def call_schema(tools: Sequence[Tool]) -> dict[str, Any]:
    """What follows `CALL_OPENING`."""

    def call(tool: Tool) -> dict[str, Any]:
        # An $id makes the parameters a document of their own, so that their references still hold.
        arguments = dict(tool.parameters.schema)
        if not isinstance(address := arguments.get("$id"), str) or address[:1] in "#/":
            arguments["$id"] = "parameters"
        members = {"name": {"const": tool.name}, "arguments": arguments}
        return {"type": "object", "properties": members, "required": list(members)}

    return {"anyOf": [call(tool) for tool in tools]}


def check_parameters(tools: Sequence[Tool]) -> None:
    """Gives errors the paths that the caller wrote, and finds tools that can never be called."""
    for tool in tools:
        try:
            read_schema(tool.parameters.schema)
        except ConstraintError as error:
            error.args = (f"in the tool {tool.name!r:.80}: {error}",)
            raise


def read_call(tools: Mapping[str, Tool], text: str) -> ToolCall:
    body = text.removeprefix(CALL_OPENING + '{"name": ')
    name, end = json.JSONDecoder().raw_decode(body)
    arguments: Any = tools[name].parameters.load(body[end:-1].removeprefix(', "arguments": '))
    return ToolCall(f"call_{secrets.token_hex(12)}", name, arguments)


def write_call(name: str, arguments: str) -> str:
    """`arguments` is JSON text."""
    call = f'{{"name": {json.dumps(name, ensure_ascii=False)}, "arguments": {arguments}}}'
    return f"{CALL_OPENING}{call}\n</tool_call>"


def _function_of(source: object, what: str) -> Mapping[str, Any]:
    """The inside of OpenAI's {"type": "function", "function": ...}, which may also come bare."""
    outer = mapping(source, what)
    if outer.get("type", "function") != "function":
        raise ConstraintError(f'the type of {what} must be "function"')
    return mapping(outer.get("function", outer), f"the function of {what}")


def _from_definition(definition: object, what: str) -> Tool:
    if not isinstance(definition, Mapping):
        raise ConstraintError(
            f"{what} must be a function or a dict, not {type(definition).__name__}"
        )
    function = _function_of(definition, what)
    if not (name := expect(function.get("name"), str, f"the name of {what}")):
        raise ConstraintError(f"the name of {what} is empty")
    description = optional(function.get("description"), str, f"the description of {what}")
    schema = optional(function.get("parameters"), dict, f"the parameters of {what}")
    kinds = (schema or {}).get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise ConstraintError(f"the parameters of {what} must describe an object")
    parameters = {**schema, "type": "object"} if schema else _NO_PARAMETERS
    return Tool(name, description or "", typed_schema(parameters))


@lru_cache(_KEPT_FUNCTIONS)
def _from_function(function: Callable[..., object]) -> Tool:
    name, fields = function.__name__, {}
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise ConstraintError(f"{name} has a positional-only parameter, {parameter.name}")
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = Any if parameter.annotation is parameter.empty else parameter.annotation
            mark = _typing.Required if parameter.default is parameter.empty else _typing.NotRequired
            fields[parameter.name] = mark, hint
    try:
        # Only the parameters are resolved: a return type may be imported for type checkers alone.
        holder = type(name, (), {"__annotations__": {key: fields[key][1] for key in fields}})
        hints = typing.get_type_hints(holder, scope, {}, include_extras=True)
        record = _typing.TypedDict(name, {key: fields[key][0][hints[key]] for key in fields})
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        raise ConstraintError(f"the annotations of {name} cannot be read: {error}") from None
    description = expect(inspect.getdoc(function) or "", str, f"the docstring of {name}")
    return Tool(name, description, typed_schema(record))
