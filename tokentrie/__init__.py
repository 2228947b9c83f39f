"""Fast, valid, typed answers from local language models.

`SDK` prompts a language model, and constrains its answer to a schema, a list of choices or tool
calls. `Task` learns the same kinds of answer from labelled examples, and needs no language model.
Both return a `Result`. `help(SDK.generate)` lists the options of a request.

`tokentrie.values` reads numbers, dates and times from words, `tokentrie.server` is an
OpenAI-compatible server, and `tokentrie.eliza` has elizaOS's guided-decoding functions.
"""

import importlib
from typing import TYPE_CHECKING, Final

from tokentrie import values
from tokentrie.errors import (
    CancelledError,
    ClosedError,
    ConstraintError,
    DeadlineError,
    Error,
    ExampleError,
    ExampleWarning,
    GenerationError,
    InputError,
    MissingDependencyError,
    ModelError,
    NoAnswerError,
    PromptTooLongError,
    TaskError,
    TokenLimitError,
    TriggerError,
    UnsupportedSchemaError,
    ValidationError,
)
from tokentrie.events import (
    CallDone,
    CallStart,
    CallText,
    FieldDone,
    FieldStart,
    FieldText,
    Logprob,
    Partial,
    Reasoning,
    Text,
)
from tokentrie.examples.files.library import read_examples
from tokentrie.options import Request
from tokentrie.reports.report import Report
from tokentrie.result import Event, Result, Stats, ToolCall, WithheldCall
from tokentrie.tasks.task import Task

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint
    from tokentrie.constraints.skeleton.spans import Skeleton, Span
    from tokentrie.constraints.types.standard_types import Quote
    from tokentrie.sdk import SDK
else:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LATER]


_LATER: Final = {  # a device that only runs tasks starts sooner without these
    "SDK": "sdk",
    "Constraint": "constraints.constraint",
    "Quote": "constraints.types.standard_types",
    "Skeleton": "constraints.skeleton.spans",
    "Span": "constraints.skeleton.spans",
}

__version__ = "0.3.0"

__all__ = [
    "SDK",
    "CallDone",
    "CallStart",
    "CallText",
    "CancelledError",
    "ClosedError",
    "Constraint",
    "ConstraintError",
    "DeadlineError",
    "Error",
    "Event",
    "ExampleError",
    "ExampleWarning",
    "FieldDone",
    "FieldStart",
    "FieldText",
    "GenerationError",
    "InputError",
    "Logprob",
    "MissingDependencyError",
    "ModelError",
    "NoAnswerError",
    "Partial",
    "PromptTooLongError",
    "Quote",
    "Reasoning",
    "Report",
    "Request",
    "Result",
    "Skeleton",
    "Span",
    "Stats",
    "Task",
    "TaskError",
    "Text",
    "TokenLimitError",
    "ToolCall",
    "TriggerError",
    "UnsupportedSchemaError",
    "ValidationError",
    "WithheldCall",
    "read_examples",
    "values",
]
