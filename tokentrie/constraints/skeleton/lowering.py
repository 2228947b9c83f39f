"""Skeletons and token trees as programs for the built-in matcher."""

from collections import defaultdict
from typing import Final

from tokentrie.constraints import json_rules
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.skeleton.spans import Skeleton, Span, spell
from tokentrie.constraints.skeleton.token_tree import (
    TokenSequence,
    TokenTreeDescriptor,
    TokenTreePayload,
)
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

_RULES: Final = {
    "number": json_rules.NUMBER,
    "free-string": json_rules.STRING,
    "free-json": json_rules.LOOSE_VALUE,
}


def lower_skeleton(
    skeleton: Skeleton,
    program: Program,
    trees: TokenTreePayload | None = None,
    *,
    exact_tokens: bool = True,
) -> int:
    """Add the skeleton to `program` and return its entry. Free spans report their own index.

    `trees` must be what `TokenTreePayload.check` returned. Without `exact_tokens` their names may
    be spelled with any tokens.
    """
    inside = skeleton.inside_string()
    bound = {} if trees is None else _bind(skeleton, inside, trees)
    node = END
    for index, span in reversed(list(enumerate(skeleton.spans))):
        checkpoint()
        if not span.is_free:
            node = program.text(span.spellings(inside[index])[0].encode(), node)
            continue
        if index not in bound:
            rule = _span_rule(span, inside[index], program)
        elif span.kind == "free-json":
            rule = _array_of(_string_of(bound[index], False, program, exact_tokens), program)
        else:
            rule = _string_of(bound[index], inside[index], program, exact_tokens)
        node = program.call(rule, node, span=index)
    return node


def lower_token_tree(
    payload: TokenTreePayload, program: Program, *, exact_tokens: bool = True
) -> int:
    """Add a tree whose bare leaf names are the whole answer, as span 0."""
    trees = payload.in_use()
    if not trees:
        raise ConstraintError("the token tree has no leaves")
    if len(trees) > 1:
        raise ConstraintError(
            f"the token tree has {len(trees)} descriptors; "
            "pass a skeleton for their paths to bind to, or select one"
        )
    names = [_leaf(leaf, leaf.name, END, program, exact_tokens) for leaf in trees[0].leaves]
    return program.call(program.either(names), END, span=0)


def _span_rule(span: Span, inside_string: bool, program: Program) -> int:
    if texts := span.spellings(inside_string):
        return program.either([program.text(text.encode(), END) for text in texts])
    if span.kind == "free-string" and inside_string:
        return json_rules.STRING_BODY
    return _RULES[span.kind]


def _leaf(leaf: TokenSequence, text: str, then: int, program: Program, exact_tokens: bool) -> int:
    checkpoint()
    # The tokens spell the raw name, so they are of no use for a name that needs escapes.
    if exact_tokens and text == leaf.name:
        return program.tokens(leaf.tokens, then)
    return program.text(text.encode(), then)


def _string_of(
    tree: TokenTreeDescriptor, inside_string: bool, program: Program, exact_tokens: bool
) -> int:
    quote = b"" if inside_string else b'"'
    close = program.text(quote, END)
    names = [
        _leaf(leaf, spell(leaf.name, True), close, program, exact_tokens) for leaf in tree.leaves
    ]
    return program.text(quote, program.either(names))


def _array_of(item_rule: int, program: Program) -> int:
    close, rest = program.text(b"]", END), program.placeholder()
    item = program.call(item_rule, rest)
    separators = [program.text(separator, item) for separator in (b",", b", ")]
    program.define(rest, program.either([close, *separators]))
    return program.text(b"[", program.either([close, item]))


def _bind(
    skeleton: Skeleton, inside: list[bool], trees: TokenTreePayload
) -> dict[int, TokenTreeDescriptor]:
    """The tree for each span that has one, by span index."""
    keyed = defaultdict(list)
    for index, span in enumerate(skeleton.spans):
        keyed[span.key].append(index)
    bound = {}
    for tree in trees.in_use():
        key = tree.path.removesuffix("[]")
        # In an envelope, `parameters.action` is not the envelope's own `action`.
        if key not in keyed and "parameters" not in keyed:
            key = key.removeprefix("parameters.")
        if key not in keyed:
            raise ConstraintError(
                f"the token tree path {tree.path!r:.80} matches no span's key; "
                "select the paths that this skeleton has"
            )
        for index in keyed[key]:
            if index in bound:
                raise ConstraintError(f"two token trees bind to the span {key!r:.80}")
            _check_fit(tree, skeleton.spans[index], inside[index])
            bound[index] = tree
    return bound


def _check_fit(tree: TokenTreeDescriptor, span: Span, inside_string: bool) -> None:
    kinds = ("free-json",) if tree.path.endswith("[]") else ("enum", "free-string", "literal")
    if span.kind not in kinds:
        raise ConstraintError(
            f"the token tree path {tree.path!r:.80} cannot bind to a {span.kind} span"
        )
    if span.kind in ("enum", "literal"):  # producers turn an enum of one value into a literal
        legal = set(span.spellings(inside_string))
        for leaf in tree.leaves:
            if spell(leaf.name, inside_string) not in legal:
                raise ConstraintError(
                    f"the token tree leaf {leaf.name!r:.80} is not a value of {span.key!r:.80}"
                )
