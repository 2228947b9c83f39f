"""A compiled constraint: a language, what it was made from, and how to load its answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language

if TYPE_CHECKING:
    from tokentrie.constraints.schema.language import Reading
    from tokentrie.constraints.schema.quotes import Quotable
    from tokentrie.constraints.skeleton.spans import Skeleton
    from tokentrie.constraints.tools.definitions import Toolset

Source: TypeAlias = "Reading | Skeleton | tuple[str, ...] | str | None"
"""A schema, a skeleton, the names to choose from, or a regular expression."""


class Spans(NamedTuple):
    """Where the request's temperature does not apply."""

    argmax: frozenset[int] = frozenset()
    sampled: frozenset[int] = frozenset()
    """These are drawn at temperature 1 if the request has none."""
    size: int = 0
    """Of the skeleton, if there is one."""


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Constraint:
    """A compiled constraint. `SDK.compile` makes one, and `generate` takes it as `constraint=`.

    It works with any SDK that has the same vocabulary. Its fields are internal.

    >>> sdk.compile(choices=["yes", "no"]).accepts("maybe")
    False
    """

    vocabulary: Vocabulary
    language: Language
    load: Callable[[str], Any] = str
    source: Source = None
    spans: Spans = Spans()  # noqa: RUF009
    tools: Toolset | None = None
    """Set if the answer may be a tool call."""
    any_spelling: Language | None = None
    """The same texts as `language`, if that insists on certain tokens."""
    trigger: str = ""
    has_fields: bool = False
    is_free_text: bool = False
    """Whether an answer, unless it is a tool call, is good wherever it ends."""
    quotable: Quotable | None = None
    """The text that `language` quotes from, once it is bound to one request."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Of some of the choices."""

    @property
    def choices(self) -> tuple[str, ...]:
        """The choices, if the constraint is a list of them. A token tree's leaves do not count."""
        return self.source if isinstance(self.source, tuple) and not self.any_spelling else ()

    def accepts(self, text: str) -> bool:
        """Whether `text` is a whole answer, laid out as the model would have to write it."""
        if not isinstance(text, str):
            return False
        start = (self.any_spelling or self.language).start()
        end = start.after_bytes(text.encode(errors="surrogatepass"))
        if end and self.tools and not end.may_end:  # the last closing tag tells nothing
            end = end.after_bytes(self.tools.calls.spelling.closing_tag)
        return end is not None and end.may_end
