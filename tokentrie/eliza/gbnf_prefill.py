"""Grammars for what follows a prefill. llama-server starts a grammar after the prefill."""

import json
import re
from typing import Final

from tokentrie.constraints.gbnf.syntax import gbnf_tokens, literal_text
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.eliza.gbnf import SkeletonRules, literal
from tokentrie.errors import ConstraintError
from tokentrie.json_strings import CHARACTER

_STRING_BODY: Final = re.compile(f"{CHARACTER}*+")


def skeleton_after(skeleton: Skeleton, prefill: str) -> str | None:
    """The grammar of the rest of the skeleton; None if no answer starts with `prefill`."""
    collapsed = skeleton.collapse()
    rules = SkeletonRules(collapsed)
    branches = []
    offsets = {0}  # where in the prefill this span may start: one choice can extend another
    for index, inside in enumerate(collapsed.inside_string()):
        ends: set[int] = set()
        for offset in sorted(offsets):
            if offset == len(prefill):
                branches.append(rules.elements[index:])
                continue
            span_ends, remainders = _consume(collapsed.spans[index], inside, prefill, offset)
            ends.update(span_ends)
            if remainders:
                branches.append([f"({' | '.join(remainders)})", *rules.elements[index + 1 :]])
        offsets = ends
    if len(prefill) in offsets:
        branches.append([literal("")])
    return rules.source(" | ".join(map(" ".join, branches))) if branches else None


def grammar_after(source: str, prefill: str) -> str | None:
    """The grammar with `prefill` cut from its root's leading literals; None if it is not there."""
    tokens = gbnf_tokens(source)
    words = [token[0] for token in tokens] + ["", "::="]
    if words.count("root") != 1:  # a root that is also called must keep its opening
        return None
    first = words.index("root") + 2
    if words[first - 1] != "::=" or _has_alternatives(words[first : words.index("::=", first)]):
        return None
    opening = ""
    for index in range(first, len(tokens)):
        if words[index][0] != '"' or words[index + 1] in ("*", "+", "?", "{"):
            break
        opening += literal_text(words[index])
        if opening.startswith(prefill):
            rest = literal(opening[len(prefill) :])
            return source[: tokens[first].start()] + rest + source[tokens[index].end() :]
        if len(opening) >= len(prefill):
            break
    return None


def _consume(span: Span, inside: bool, prefill: str, start: int) -> tuple[list[int], list[str]]:
    """Where the span can end within the prefill, and GBNF for the ways it can go on after it."""
    if span.kind == "free-string":
        quote = "" if inside else '"'
        body = _STRING_BODY.match(prefill, start + len(quote))
        if body is None or not prefill.startswith(quote, start):
            return [], []
        if body.end() == len(prefill):
            return [], [f"jsonchar* {literal(quote)}"]
        if prefill[body.end()] == "\\":
            raise ConstraintError("the prefill has an unfinished or invalid escape in a string")
        return [body.end() + len(quote)] if prefill[body.end()] == '"' else [], []
    if not (texts := span.spellings(inside)):
        return [_value_end(span, prefill, start)], []
    left = len(prefill) - start
    ends = [start + len(text) for text in texts if prefill.startswith(text, start)]
    longer = [text for text in texts if len(text) > left and prefill.endswith(text[:left])]
    return ends, [literal(text[left:]) for text in longer]


def _value_end(span: Span, prefill: str, start: int) -> int:
    try:
        value, end = json.JSONDecoder(parse_constant=int).raw_decode(prefill, start)
    except (ValueError, RecursionError):
        pass
    else:
        is_number = type(value) in (int, float)
        if end < len(prefill) if is_number else span.kind == "free-json":
            return end
    raise ConstraintError(
        f"the prefill has no whole value for the {span.kind} span {span.key!r:.80}; "
        "an exported grammar cannot start inside one"
    )


def _has_alternatives(words: list[str]) -> bool:
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if word == "|" and depth == 0:
            return True
    return False
