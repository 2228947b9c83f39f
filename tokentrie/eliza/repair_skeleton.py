"""The skeleton pass of repair: follow text along the spans and say what must come next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.json_scanner import JsonScanner

AMBIGUOUS: Final = "enum-prefix-ambiguous"
INCOMPLETE: Final = "free-span-incomplete"


@dataclass(frozen=True, slots=True)
class _Fixed:
    text: str
    from_enum: bool = False


@dataclass(frozen=True, slots=True)
class _Choice:
    spellings: list[str]


@dataclass(frozen=True, slots=True)
class _Free:
    schema_key: str | None = None
    string_ending: str | None = None  # set for the rest of a string that a literal has opened


def _string_scanner() -> JsonScanner:
    scanner = JsonScanner()
    scanner.feed('"')
    return scanner


def _steps(skeleton: Skeleton) -> Iterator[_Fixed | _Choice | _Free]:
    spans = zip(skeleton.spans, skeleton.inside_string(), strict=True)
    for span, inside in spans:
        if span.kind in ("literal", "enum"):
            spellings = span.spellings(inside)
            yield _Choice(spellings) if spellings[1:] else _Fixed(spellings[0], span.kind == "enum")
        elif span.kind == "free-string" and inside:
            # Free text can imitate any span after it, so only the closing quote shows its end.
            ending = rest = ""
            scanner = _string_scanner()
            for later, _ in spans:
                if later.kind != "literal":
                    scanner = _string_scanner()
                    continue
                scanner.feed(later.value or "")
                if scanner.done and scanner.root:
                    ending, rest = scanner.root.value, scanner.unread
                    break
            yield _Free(string_ending=ending)
            yield _Fixed(rest)
        else:
            yield _Free(span.key if span.kind == "free-json" else None)


def _agrees(expected: str, text: str, position: int) -> bool:
    """Whether `text` has `expected` at `position`, as far as it goes."""
    return expected.startswith(text[position : position + len(expected)])


class SkeletonWalker:
    """Reads text in chunks. Only a cut-off enum value or JSON token is ever read twice."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.mismatch: str | None = None
        self._steps = [step for step in _steps(skeleton) if step != _Fixed("")]
        # For each index, the first step from there on that is not fixed.
        self._next_open = list(range(len(self._steps) + 1))
        for index in reversed(range(len(self._steps))):
            if isinstance(self._steps[index], _Fixed):
                self._next_open[index] = self._next_open[index + 1]
        self._index = 0
        self._matched = 0  # characters of the current fixed step
        self._choice: str | None = None  # the only spelling that the unread text can become
        self._scanner: JsonScanner | None = None
        self._unread = ""
        self._offset = 0  # where the unread text starts
        self._value_start = 0

    def feed(self, chunk: str, *, final: bool = False) -> None:
        text, position = self._unread + chunk, 0
        while (step := self._step(self._index)) and position < len(text) and not self.mismatch:
            index = self._index
            if isinstance(step, _Fixed):
                position = self._read_fixed(step, text, position)
            elif isinstance(step, _Choice):
                position = self._read_choice(step, text, position)
            else:
                position = self._read_free(step, text, position, final)
            if self._index == index:
                break
        stopped = not step or self.mismatch or (self._scanner and self._scanner.failed)
        self._unread = "" if stopped else text[position:]
        self._offset += position

    def completion(self) -> tuple[str, str | None]:
        """The text that must come next, and why it ends short of the skeleton. Moves nothing."""
        if self.mismatch:
            return "", self.mismatch
        first = self._index if self._choice is None else self._index + 1
        last = self._next_open[first]
        if isinstance(self._step(last), _Choice):
            return "", AMBIGUOUS
        fixed = "".join(step.text for step in self._steps[first:last] if isinstance(step, _Fixed))
        text = (self._choice or "")[len(self._unread) :] + fixed[self._matched :]
        return text, INCOMPLETE if self._step(last) else None

    def open_value(self) -> tuple[str, int] | None:
        """The key and start of the `free-json` value that the text ends in."""
        step = self._step(self._index)
        if isinstance(step, _Free) and step.schema_key is not None and self._scanner:
            return step.schema_key, self._value_start
        return None

    def _step(self, index: int) -> _Fixed | _Choice | _Free | None:
        return self._steps[index] if index < len(self._steps) else None

    def _advance(self) -> None:
        self._index += 1
        self._matched = 0
        self._choice = self._scanner = None

    def _read_fixed(self, step: _Fixed, text: str, position: int) -> int:
        wanted = len(step.text) - self._matched
        written = text[position : position + wanted]
        if not step.text.startswith(written, self._matched):
            short = "-prefix" if len(written) < wanted else ""
            self.mismatch = "enum-mismatch" if step.from_enum else f"literal{short}-mismatch"
        elif len(written) == wanted:
            self._advance()
        else:
            self._matched += len(written)
        return position + len(written)

    def _read_choice(self, step: _Choice, text: str, position: int) -> int:
        self._choice = None
        left = len(text) - position
        choices = [choice for choice in step.spellings if _agrees(choice, text, position)]
        following = self._step(self._index + 1)
        glue = following.text if isinstance(following, _Fixed) else ""
        # One bare value can be the start of another; the literal after it tells them apart.
        followed = [choice for choice in choices if _agrees(glue, text, position + len(choice))]
        choice = max(followed or choices, key=len, default=None)
        if choice is None:
            self.mismatch = "enum-mismatch"
        elif len(followed) > 1 and len(choice) + len(glue) > left:
            pass  # undecided
        elif len(choice) > left:
            self._choice = choice
        else:
            self._advance()
            return position + len(choice)
        return position

    def _read_free(self, step: _Free, text: str, position: int, final: bool) -> int:
        if self._scanner is None:
            self._scanner = JsonScanner() if step.string_ending is None else _string_scanner()
            self._value_start = self._offset + position
        scanner = self._scanner
        position = scanner.scan(text, position, final=final)
        if scanner.done and scanner.root:
            if step.string_ending and not scanner.root.value.endswith(step.string_ending):
                self.mismatch = "literal-mismatch"
            self._advance()
        return position
