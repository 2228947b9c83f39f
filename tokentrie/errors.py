"""Every error that tokentrie raises on purpose."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Error(Exception):
    """The base class of tokentrie's errors. An SDK stays usable after all but `ClosedError`."""

    def __reduce__(self) -> tuple[object, ...]:
        # The default calls the class with `args`, which fails where `__init__` writes the message.
        return _restore, (type(self), self.args), self.__dict__


def _restore(kind: type[Error], args: tuple[object, ...]) -> Error:
    error = kind.__new__(kind)
    error.args = args
    return error


class ModelError(Error):
    """The model could not be found, fetched, converted, loaded or run."""


class MissingDependencyError(Error):
    """The request needs an optional package that is not installed."""


class ClosedError(Error):
    """The SDK was used after `close`, or its process was forked during a request."""


class InputError(Error, ValueError):
    """A prompt, option or payload is malformed or past a limit."""


class FieldError(InputError):
    """A field of an HTTP request is malformed, or asks for something that cannot be done."""

    def __init__(self, field: str, problem: str, code: str = "invalid_value") -> None:
        super().__init__(f"{field!r:.80} {problem}")
        self.field, self.code = field[:80], code


class ConstraintError(InputError):
    """A constraint is malformed, past a limit, or impossible to satisfy."""


class UnsupportedSchemaError(ConstraintError):
    """A schema uses a keyword that cannot be enforced.

    Attributes:
        keyword: The name of the keyword.
        path: Where it stands in the schema.
    """

    def __init__(self, keyword: str, path: str, reason: str = "") -> None:
        detail = f": {reason}" if reason else ""
        super().__init__(f"cannot enforce the schema keyword {keyword!r} at {path}{detail}")
        self.keyword = keyword
        self.path = path


class Problem(NamedTuple):
    """What is wrong with an example, counted from 0."""

    index: int  # type: ignore[assignment]
    message: str


def first_few(problems: Sequence[tuple[int, str]], unit: str = "example") -> str:
    """One line that lists up to five problems, each after its number."""
    shown = [f"{unit} {number}: {message}" for number, message in problems[:5]]
    return "; ".join(shown + [f"and {len(problems) - 5} more"] * (len(problems) > 5))


class ExampleError(InputError):
    """Some examples are malformed or break the constraint.

    Attributes:
        problems: An (index, message) pair for each of them, counted from 0.
    """

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(first_few(problems))
        self.problems = tuple(problems)


class ExampleWarning(UserWarning):
    """Some examples are doubtful or were left out, but the work went on.

    For instance, two have the same text and different answers, or a label has only one example.
    """

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "ExampleWarning":
        """Makes a warning that lists the first few of these `problems`."""
        return cls(first_few(problems))


class TaskError(InputError):
    """A task's file cannot be read or written, or the task lacks the model that it needs."""


class PromptTooLongError(InputError):
    """The prompt leaves no room in the context for an answer.

    Attributes:
        prompt_tokens: Its length. Far past the context, counting stops and this is a lower bound.
        context_tokens: The SDK's `n_ctx`.
    """

    def __init__(self, prompt_tokens: int, context_tokens: int, *, at_least: bool = False) -> None:
        count = f"at least {prompt_tokens}" if at_least else prompt_tokens
        super().__init__(
            f"the prompt has {count} tokens and the context holds {context_tokens}, "
            "answer included; shorten the prompt or raise n_ctx"
        )
        self.prompt_tokens = prompt_tokens
        self.context_tokens = context_tokens


class GenerationError(Error):
    """Generation began but gave no valid answer. `text` holds what was written."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class TokenLimitError(GenerationError):
    """`max_tokens` or the context ran out before the constraint was satisfied."""


class ValidationError(GenerationError):
    """The text satisfies the schema, but the type's own validator rejected it."""


class NoAnswerError(GenerationError):
    """The text that a task was given lacks a required value, or has a forbidden one.

    Attributes:
        reason: As for a `WithheldCall`.
        fields: The names of the fields at fault.
        partial: What was understood, as JSON data.
    """

    def __init__(self, reason: str, fields: Sequence[str], partial: Any) -> None:
        fault = {
            "missing": "gives no value for",
            "unknown": "has no known value for",
            "out_of_range": "gives a forbidden value for",
            "not_asked": "does not ask for",
            "unsure": "is unclear about",
        }[reason]
        super().__init__(f"the text {fault} {', '.join(fields) or 'the answer'}")
        self.reason, self.fields, self.partial = reason, tuple(fields), partial

    @property
    def details(self) -> dict[str, Any]:
        """The reason, fields and partial answer as a JSON object."""
        return {"reason": self.reason, "fields": list(self.fields), "partial": self.partial}


class TriggerError(GenerationError):
    """A lazy request ended without writing its trigger."""


class CancelledError(GenerationError):
    """The request's `cancel` event was set."""


class DeadlineError(GenerationError, TimeoutError):
    """The request's `timeout` ran out."""
