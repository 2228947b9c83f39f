"""Compiles `tools=`, with the reply or the schema that may stand in the place of a call."""

import dataclasses
from collections.abc import Mapping, Sequence

from tokentrie.cache import content_key
from tokentrie.constraints.compiler import STRUCTURE, Compiler
from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.payload import as_json, optional
from tokentrie.constraints.schema.language import Reading
from tokentrie.constraints.tools.calls import Calls
from tokentrie.constraints.tools.definitions import (
    Tool,
    Toolset,
    blaming,
    callable_tools,
    load_tools,
    read_arguments,
    read_leniently,
)
from tokentrie.constraints.tools.replies import CallsOrReply, Unmarked


def compile_tools(
    compiler: Compiler,
    tools: object = (),
    tool_choice: object = "auto",
    parallel_tool_calls: object = None,
    schema: object = None,
) -> Constraint:
    named = load_tools(tools)
    offered = callable_tools(named, tool_choice)
    several = optional(parallel_tool_calls, bool, "parallel_tool_calls")
    if schema is not None:
        plain = compiler.schema(schema)
    else:
        plain = _reply(compiler) if named else compiler.free_text()
    if not offered:
        return plain
    is_optional, is_named = tool_choice == "auto", tool_choice not in ("auto", "required")
    calls, parameters = _calls_of(
        compiler, named, offered, not is_named if several is None else several
    )
    reply = plain.language if is_optional else None
    after_prose = is_optional and plain.is_free_text and calls.spelling.may_follow_prose
    return dataclasses.replace(
        plain,
        language=CallsOrReply(calls, reply, after_prose) if reply else calls,
        spans=STRUCTURE,
        tools=Toolset(named, parameters, calls, reply, after_prose),
        trigger="",
        has_fields=plain.has_fields and is_optional,
        is_free_text=plain.is_free_text and is_optional,
    )


def _reply(compiler: Compiler) -> Constraint:
    """Free text that cannot be taken for a call."""
    spelling = compiler.spelling()
    text = compiler.free_text(without=sorted(spelling.symbols.specials.values()))
    language = text.language
    for mark in spelling.marks:
        language = Unmarked(language, mark, compiler.vocabulary)
    return dataclasses.replace(text, language=language)


def _calls_of(
    compiler: Compiler, named: Mapping[str, Tool], offered: Sequence[Tool], several: bool
) -> tuple[Calls, dict[str, Reading]]:
    """The language of the calls, and the parameters of every tool."""

    def build() -> tuple[Calls, dict[str, Reading]]:
        languages, parameters = {}, {}
        for tool in offered:
            with blaming(tool.name):
                digest, reading = compiler.read(tool.parameters.schema, read_arguments)
                languages[tool.name] = compiler.language_of(digest, reading)
                parameters[tool.name] = reading
        for name in named.keys() - parameters.keys():
            parameters[name] = read_leniently(named[name].parameters.schema)
        return Calls(compiler.spelling(), languages, several=several), parameters

    schemas = {name: tool.parameters.schema for name, tool in named.items()}
    key = content_key(as_json([[tool.name for tool in offered], schemas, several]))
    return compiler.toolsets.get_or_build(key, build)
