"""Binds a constraint's quotes to one request's text. What holds that text is never cached."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.schema.language import Reading, shape_language
from tokentrie.constraints.schema.quotes import NothingToQuoteError, Quotable, Sources

if TYPE_CHECKING:
    from tokentrie.constraints.tools.calls import Calls
    from tokentrie.constraints.tools.definitions import Toolset


def awaits_text(constraint: Constraint) -> bool:
    """Whether it has quotes that are not bound yet."""
    tools = constraint.tools.parameters.values() if constraint.tools else ()
    readings = (each for each in (constraint.source, *tools) if isinstance(each, Reading))
    return constraint.quotable is None and any(each.quoting for each in readings)


def bound(constraint: Constraint, text: str) -> Constraint:
    """Its `source` stays, so that the description is the same for every text."""
    quotable, toolset = Quotable(text, constraint.vocabulary), constraint.tools
    plain = toolset.reply if toolset else constraint.language
    if plain and isinstance(source := constraint.source, Reading) and source.quoting:
        plain = _language(source, quotable, Reading.of)
    calls = toolset and _calls(toolset, quotable)
    language = plain or calls
    if not language:
        raise NothingToQuoteError
    if toolset and calls:
        from tokentrie.constraints.tools.replies import CallsOrReply

        language = CallsOrReply(calls, plain, toolset.after_prose) if plain else calls
        toolset = dataclasses.replace(toolset, calls=calls, reply=plain)
    return dataclasses.replace(
        constraint, language=language, tools=toolset if calls else None, quotable=quotable
    )


def _language(
    reading: Reading, quotable: Quotable, read: Callable[[object, Quotable], Reading]
) -> Language | None:
    with contextlib.suppress(NothingToQuoteError):
        own, vocabulary = read(reading.quoting, quotable), quotable.vocabulary
        return own.repeats.prevented(shape_language(own.shape, vocabulary), vocabulary)
    return None


def _calls(toolset: Toolset, quotable: Quotable) -> Calls | None:
    """Without the tools that need a quote which the text does not have."""
    from tokentrie.constraints.tools.calls import Calls
    from tokentrie.constraints.tools.definitions import read_arguments

    calls, languages = toolset.calls, {}
    for name, usual in calls.tools.items():
        reading = toolset.parameters[name]
        if language := _language(reading, quotable, read_arguments) if reading.quoting else usual:
            languages[name] = language
    return Calls(calls.spelling, languages, several=calls.several) if languages else None


def sources(constraint: Constraint, answer: str) -> Sources:
    quotable, source = constraint.quotable, constraint.source
    return (
        quotable.sources(answer, source.shape) if quotable and isinstance(source, Reading) else {}
    )


def call_sources(constraint: Constraint, calls: Iterable[tuple[str, str]]) -> Sources:
    """From each call's name and arguments."""
    quotable, toolset, found = constraint.quotable, constraint.tools, Sources()
    for index, (name, arguments) in enumerate(calls):
        if quotable and toolset:
            shape = toolset.parameters[name].shape
            found |= quotable.sources(arguments, shape, (index, "arguments"))
    return found
