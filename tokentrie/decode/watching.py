"""Lets the model be seen where a bound ends a value for it."""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher
from tokentrie.constraints.wrappers import Wrapper

_NUMBER_ENDS: Final = (b",", b"}", b"]")
_TEXT_ENDS: Final = (b'"', *_NUMBER_ENDS)


class Watched(Wrapper):
    """The same texts as `inner`, but the end of a number or of free text is never forced.

    Under a maximum of 30, "4" has to be the whole number. Only a decision after it shows whether
    the model meant 4 or 40.
    """

    __slots__ = ("_closed_spans", "_ends", "_vocabulary", "inner")

    def __init__(
        self,
        inner: Matcher,
        vocabulary: Vocabulary,
        closed_spans: Container[int],
        ends: tuple[bytes, ...] = (),
    ) -> None:
        self.inner, self._vocabulary, self._closed_spans = inner, vocabulary, closed_spans
        self._ends = ends  # what would end the value that was just written in

    @property
    def finished(self) -> bool:
        return self.inner.finished and not (self._ends and len(self.allowed()))

    def allowed(self) -> TokenSet:
        return self.inner.allowed()

    def after(self, token: int) -> Matcher | None:
        if (inner := self.inner.after(token)) is None:
            return None
        last = self._vocabulary.piece(token)[-1:]
        if self.span in self._closed_spans:
            ends: tuple[bytes, ...] = _NUMBER_ENDS if last.isdigit() else ()
        else:
            ends = _TEXT_ENDS if last.isalnum() else ()
        return Watched(inner, self._vocabulary, self._closed_spans, ends)

    def after_bytes(self, data: bytes) -> Matcher | None:
        return self.inner.after_bytes(data)  # only to look ahead

    def forced_run(self) -> tuple[tuple[int, ...], Matcher]:
        run, end = self.inner.forced_run()
        if self._ends and (not run or self._vocabulary.piece(run[0]).startswith(self._ends)):
            return (), self
        return run, Watched(end, self._vocabulary, self._closed_spans)
