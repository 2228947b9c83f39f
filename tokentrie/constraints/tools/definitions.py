"""Tools as callers define them: functions, and dicts in the forms of several vendors."""

from __future__ import annotations

import contextlib
import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final

from tokentrie.constraints.matcher import Language
from tokentrie.constraints.payload import expect, items, mapping, optional
from tokentrie.constraints.repeats.entry_rules import needing_order
from tokentrie.constraints.schema.keywords import looks_like_schema, refuse_lookalike
from tokentrie.constraints.schema.language import Reading
from tokentrie.constraints.schema.quotes import Quotable
from tokentrie.constraints.schema.shapes import Object, reachable
from tokentrie.constraints.types.typed import TypedSchema, typed_schema
from tokentrie.errors import ConstraintError

if TYPE_CHECKING:
    from tokentrie.constraints.tools.calls import Calls

MAX_TOOLS: Final = 1024

_KEPT_FUNCTIONS: Final = 256
_NO_PARAMETERS: Final[dict[str, Any]] = {"type": "object", "properties": {}}
_SCHEMA_KEYS: Final = ("parameters", "input_schema", "inputSchema")  # OpenAI, Anthropic, MCP
_OTHER_KEYS: Final = ("type", "function", "name", "title", "description", "annotations", "_meta")
_RESULT_KEY: Final = re.compile(r"(?i)output|return|response|result|example")
_MISNAMED_KEY: Final = re.compile(r"(?i)param|^arg|schema|^inputs?$|^properties$")
_typing: Final[Any] = typing  # for types that are built at run time


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: TypedSchema

    def to_json(self) -> dict[str, Any]:
        """The function object of OpenAI's definition."""
        schema = self.parameters.schema
        return {"name": self.name, "description": self.description, "parameters": schema}


@dataclass(frozen=True, slots=True)
class Toolset:
    named: Mapping[str, Tool]
    parameters: Mapping[str, Reading]
    calls: Calls
    reply: Language | None
    """The answers that are no call, if the request allows them."""
    after_prose: bool
    """Whether calls may follow the text of such an answer."""

    def definitions(self) -> list[dict[str, Any]]:
        """In OpenAI's form, which templates expect."""
        return [{"type": "function", "function": tool.to_json()} for tool in self.named.values()]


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


def read_arguments(schema: object, quotable: Quotable | None = None) -> Reading:
    """Held to the schema's order, a model that begins with a later argument loses those before."""
    reading = Reading.of(schema, quotable)
    for shape in reachable(reading.shape) - needing_order(reading.shape):
        if isinstance(shape, Object) and len(names := dict(shape.written_fields())) > 1:
            shape.any_order |= not names.keys() <= set(shape.required)
    return reading


def read_leniently(schema: object) -> Reading:
    """A tool that cannot be called is only described, so its schema need not be enforceable."""
    try:
        return Reading.of(schema)
    except ConstraintError:
        return Reading.of({"type": "object"})


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ConstraintError as error:
        error.args = (f"in the tool {name!r:.80}: {error}",)
        raise


def _function_of(source: object, what: str) -> Mapping[str, Any]:
    """The inside of OpenAI's {"type": "function", "function": ...}, which may also come bare."""
    outer = mapping(source, what)
    kind = outer.get("type", "function")
    if kind != "function" and not (kind == "custom" and "input_schema" in outer):  # Anthropic's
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
    with blaming(name):
        schema = optional(_parameters_of(definition, function), dict, f"the parameters of {what}")
        refuse_lookalike(schema)
    kinds = (schema or {}).get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise ConstraintError(f"the parameters of {what} must describe an object")
    parameters = {**schema, "type": "object"} if schema else _NO_PARAMETERS
    return Tool(name, description or "", typed_schema(parameters))


def _parameters_of(definition: Mapping[str, Any], function: Mapping[str, Any]) -> object:
    """A schema that is overlooked would have the tool called with no arguments."""
    given = [key for key in _SCHEMA_KEYS if function.get(key) is not None]
    if any(function[key] != function[given[0]] for key in given):
        raise ConstraintError(f"{' and '.join(given)} differ; give one of them")
    schema = function[given[0]] if given else None
    for key, value in () if schema else {**definition, **function}.items():
        if not value or key in _OTHER_KEYS or _RESULT_KEY.search(str(key)):
            continue
        if key in _SCHEMA_KEYS:
            raise ConstraintError(f'{key!r} goes inside "function", beside "name"')
        is_misnamed = isinstance(value, dict | list) and _MISNAMED_KEY.search(str(key))
        if is_misnamed or (isinstance(value, dict) and looks_like_schema(value)):
            raise ConstraintError(
                f'{key!r:.80} would be ignored; the schema of the arguments goes in "parameters"'
            )
    return schema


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
