"""Rewrites regular expressions for llguidance's engine.

That engine matches whole texts and has no anchors or lookarounds, but it can intersect and negate.
So a lookahead becomes a condition on all that follows it, and a lookbehind one on what precedes it.
The result means exactly what the pattern does, and so may itself be negated.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Final, NamedTuple

from tokentrie.constraints.guidance.pattern_syntax import (
    ANY_CHARACTER,
    BOUNDARY,
    ENDS,
    LOOKAHEADS,
    LOOKBEHINDS,
    STARTS,
    Branch,
    Piece,
    atom,
    parse_pattern,
)
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

MAX_ASSERTIONS: Final = 200
"""Anchors and lookarounds, each counted for every alternative that leads to it."""
MAX_WRITTEN: Final = 10_000_000
"""Characters: each alternative of a group with a lookaround repeats all that follows it."""

_NOTHING: Final = "/(?:)/"
_WORD: Final = Piece(r"\w")


def terminal(pattern: str, *, search: bool, spelled: Callable[[str], str] = str) -> str:
    """The pattern as the body of a terminal in llguidance's Lark syntax.

    With `search`, as in JSON Schema, the pattern may match anywhere unless it is anchored.
    `spelled` rewrites each literal and class, for a text that does not hold them as they are.
    """
    writer = _Writer(spelled)
    padding = writer.anything if search else ""
    return writer.group(parse_pattern(pattern), _Place(padding, padding, ""))


class _Place(NamedTuple):
    before: str | None
    """All the text before; None where that is not known, as after a lookahead."""
    after: str | None
    """All the text after, up to the end; None inside a repeat, where that is not known."""
    flags: str


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts)) or _NOTHING


def _is_one_character(look: Piece) -> bool:
    return all(
        len(branch) == 1 and not (branch[0].branches or branch[0].repeat or branch[0].asserts)
        for branch in look.branches or ()
    )


def _flags_in(group: Piece, flags: str) -> str:
    on, _, off = group.text[2:-1].partition("-") if group.text[-1] == ":" else ("", "", "")
    return "".join(flag for flag in "is" if flag in flags + on and flag not in off)


def _unsupported(piece: Piece) -> ConstraintError:
    return ConstraintError(f"{piece.text} is not supported at this place in a pattern")


class _Writer:
    """What it writes for a place covers `before` and `after` too, where they are known."""

    def __init__(self, spelled: Callable[[str], str]) -> None:
        self._spelled = spelled
        self._assertions = self._written = 0
        self.anything = f"/{spelled(ANY_CHARACTER)}*/"

    def group(self, group: Piece, place: _Place) -> str:
        if not group.asserts:
            return _joined(
                place.before, self._plain([replace(group, repeat="")], place), place.after
            )
        place = place._replace(flags=_flags_in(group, place.flags))
        branches = []
        for branch in group.branches or ():
            branches.append(self._branch(branch, place))
            self._written += len(branches[-1])
            if self._written > MAX_WRITTEN:
                raise ConstraintError("the pattern's anchors and lookarounds multiply out too far")
        return f"({' | '.join(branches)})"

    def _plain(self, pieces: Branch, place: _Place) -> str:
        body = "".join(self._regex(piece, place.flags) for piece in pieces)
        return body and f"/(?{'i' * ('i' in place.flags)}:{body})/"

    def _regex(self, piece: Piece, flags: str) -> str:
        checkpoint()
        if piece.branches is None:
            return self._spelled(atom(piece.text, "s" in flags)) + piece.repeat
        flags = _flags_in(piece, flags)
        branches = ("".join(self._regex(each, flags) for each in one) for one in piece.branches)
        return f"{piece.text}{'|'.join(branches)}){piece.repeat}"

    def _branch(self, pieces: Branch, place: _Place) -> str:
        leading = list(takewhile(lambda piece: piece.text in (*STARTS, *LOOKAHEADS), pieces))
        if starts := [piece for piece in leading if piece.text in STARTS]:
            if place.before not in ("", self.anything):
                raise _unsupported(starts[0])
            place = place._replace(before="")
            pieces = [each for each in leading if each not in starts] + pieces[len(leading) :]
        done = list(takewhile(lambda piece: not piece.asserts, pieces))
        head = " ".join(filter(None, [place.before, self._plain(done, place)]))
        if len(done) == len(pieces):
            return _joined(head, place.after)
        piece, *rest = pieces[len(done) :]
        if piece.text not in ENDS or rest or place.after not in ("", self.anything):
            self._assertions += 1
        if self._assertions > MAX_ASSERTIONS:
            raise ConstraintError(f"the pattern has over {MAX_ASSERTIONS} anchors and lookarounds")
        if piece.text in (*LOOKBEHINDS, BOUNDARY):
            # Away from the start, only one character is sure to be known of what came before.
            is_known = any(each.shortest for each in done) and _is_one_character(piece)
            if piece.repeat or (place.before is None and not is_known):
                raise _unsupported(piece)
            return self._behind(piece, head, rest, place)
        if piece.text in (*LOOKAHEADS, *ENDS):
            return _joined(head, self._ahead(piece, rest, place, is_first=not head))
        if piece.text in STARTS:
            raise _unsupported(piece)
        if place.before is None:
            return _joined(head, self._asserting(piece, rest, place))
        return self._asserting(piece, rest, place._replace(before=head))

    def _ahead(self, piece: Piece, rest: Branch, place: _Place, *, is_first: bool) -> str:
        """Up to the end of the text; in a repeat, up to the end of its group."""
        is_local = piece.branches and _is_one_character(piece) and any(p.shortest for p in rest)
        if piece.repeat or (place.after is None and not is_local):
            raise _unsupported(piece)
        place = place._replace(before="" if is_first and place.before == "" else None)
        if piece.text in ENDS and not rest and place.after in ("", self.anything):
            return ""
        tail = self._branch(rest, place)
        if piece.text in ENDS:
            return f"({tail} & {_NOTHING})"
        test = self.group(piece, place._replace(after=self.anything))
        return f"({tail} & {'~' * (piece.text == '(?!')}{test})"

    def _behind(self, piece: Piece, head: str, rest: Branch, place: _Place) -> str:
        def side(test: Piece, follows: Branch) -> str:
            ending = self.group(test, _Place(self.anything, None, place.flags))
            passed = f"({_joined(head)} & {'~' * (test.text == '(?<!')}{ending})"
            if place.before is None:
                return _joined(passed, self._branch(follows, place))
            return self._branch(follows, place._replace(before=passed))

        if piece.text != BOUNDARY:
            return side(piece, rest)
        looks = {text: Piece(text, [[_WORD]], asserts=True) for text in (*LOOKAHEADS, *LOOKBEHINDS)}
        ends = side(looks["(?<="], [looks["(?!"], *rest])
        return f"({ends} | {side(looks['(?<!'], [looks['(?='], *rest])})"

    def _asserting(self, group: Piece, rest: Branch, place: _Place) -> str:
        """A group that holds an anchor or a lookaround, and all that follows it."""
        if group.repeat in ("", "?"):
            group = replace(group, branches=[*(group.branches or ()), *[[]] * bool(group.repeat)])
            if place.after is not None:
                after = self._branch(rest, place._replace(before=None)) if rest else place.after
                return self.group(group, place._replace(after=after))
            return _joined(
                self.group(group, place), self._branch(rest, place._replace(before=None))
            )
        if count := re.fullmatch(r"\{([1-8])\}", group.repeat):
            return self._branch([replace(group, repeat="")] * int(count[1]) + rest, place)
        if tempered := self._tempered(group, rest, place):
            return tempered
        inner = self.group(group, _Place(None, None, place.flags))
        return _joined(
            place.before, inner + group.repeat, self._branch(rest, place._replace(before=None))
        )

    def _tempered(self, group: Piece, rest: Branch, place: _Place) -> str | None:
        """`((?!word).)*$`, the usual way to say that a text does not hold a word."""
        match group.branches, rest:
            case [[Piece("(?!", [*words], "") as look, Piece(_, None, "", False) as one]], [end]:
                is_plain = not any(each.asserts for word in words for each in word)
                never_empty = all(any(each.shortest for each in word) for word in words)
                if end.text in ENDS and place.after is not None and is_plain and never_empty:
                    flags = _flags_in(group, place.flags)
                    found = self.group(look, _Place(self.anything, self.anything, flags))
                    run = self._plain(
                        [replace(one, repeat=group.repeat)], place._replace(flags=flags)
                    )
                    return _joined(
                        place.before,
                        f"({run} & ~{found})",
                        self._branch(rest, place._replace(before=None)),
                    )
        return None
