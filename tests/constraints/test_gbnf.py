import re
from itertools import product
from random import Random

import pytest

from tests.constraints.languages import (
    CONTROL,
    MARKER,
    VOCABULARY,
    accepts,
    check,
    random_answer,
    token,
)
from tokentrie.constraints.gbnf.lowering import compile_gbnf
from tokentrie.constraints.matcher import FREE_SPAN
from tokentrie.errors import ConstraintError

PLANNER = r"""
# One branch for each action, in the style of an agent's planner.
root ::= call-reply | call-Timer-2
call-reply ::= "{\"action\":\"REPLY\",\"parameters\":" ws object ",\"thought\":" string "}"
call-Timer-2 ::= "{\"action\":\"TIMER\",\"parameters\":{" ws ( "\"seconds\":" number )? ws "}}"
object ::= "{" ws (
    string ws ":" ws value ( ws "," ws string ws ":" ws value )*  # members
  )? ws "}"
value ::= object | string | number | "true" | "false" |
  "null"
string ::= "\"" ( [^"\\\x00-\x1F] | "\\" ( ["\\/bfnrt] | "u" [0-9a-fA-F]{4} ) )* "\""
number ::= "-"? [0-9]+ ( "." [0-9]+ )?
ws ::= | [ \t\n\r] ws
"""


def grammar(source):
    return compile_gbnf(source, VOCABULARY)


@pytest.mark.parametrize(
    ("source", "accepted", "rejected"),
    [
        ('root ::= num "1"\nnum ::= [0-9]+', ["11", "2111"], ["1", "12"]),
        ('root ::= ws " " ws "a"\nws ::= " "?', [" a", "   a"], ["a", "    a"]),
        ('root ::= "(" root ")" root |\n', ["", "(())()"], ["(()"]),
        ('root ::= root "+" "a" | root "!" | "a"', ["a", "a+a!+a"], ["+a"]),
        ('root ::= ("a"?)* "b"{2,} [-x]{0,1}', ["bb", "aabbb-"], ["ab", "bbxx"]),
        (r'root ::= "\x41\u00e9\U0001F600\[" . [a-]', ["Aé😀[\n-"], ["Aé😀[\nb"]),
        ('start ::= "x"\r\nroot ::= "a"\r\nroot ::= "#" start # last wins', ["#x"], ["a", "x"]),
        ('\ufeffroot ::=\n  "a"\n  two_b\n  | "c"\ntwo_b\n  ::= "bb"', ["abb", "c"], ["a", "cbb"]),
        ('root ::= word "," word\nword ::= [a-z]+ (= [,] | "")', ["a,bc"], ["a,"]),
        (r"""root ::= "\'\/\f" [\^\.]""", ["'/\f^", "'/\f."], ["'/\fa"]),
        (
            PLANNER,
            ['{"action":"REPLY","parameters":{ "a" : {"b":1.5} },"thought":"é\\n"}'],
            ['{"action":"TIMER","parameters":{"seconds":"1"}}'],
        ),
    ],
)
def test_grammars(source, accepted, rejected):
    check(grammar(source), accepted, rejected)


def test_a_named_token_is_not_spelled_by_others():
    language = grammar(f'root ::= (<[{token("username")}]> | <think> | <[48-49,55]>) "!"')
    assert set(language.start().allowed()) == {token("username"), MARKER, *b"017"}
    check(language, ["username!", "<think>!", "7!"], ["user!", "2!"])


def test_a_negated_token_is_any_other_that_keeps_the_answer_text():
    language, random = grammar('root ::= !<think>{2} !<think>* <think> "a"'), Random(0)
    assert language.start().after(MARKER) is None
    assert language.start().after(CONTROL) is None
    check(language, ["ab<think>a", "username 😀<think>a"], ["a<think>a", "xy<think><think>a"])
    for _ in range(5):
        assert len(random_answer(grammar("root ::= !<[97]>{20}"), random)) >= 20


def test_a_long_alternative_does_not_make_the_shortest_answer_long():
    check(grammar('root ::= ("a"{2000}){2000} | short\nshort ::= "b"'), ["b"], ["a"])


def test_decisions_are_free_text():
    assert grammar(PLANNER).start().span == FREE_SPAN


def random_expression(random, depth=0):
    """The same language in GBNF and as a regular expression."""
    if depth == 3 or random.random() < 0.25:
        return random.choice(
            [('"a"', "a"), ('"ab"', "ab"), ('""', ""), ("[^a]", "[^a]"), (".", ".")]
        )
    (left, left_regex), (right, right_regex) = (random_expression(random, depth + 1) for _ in "12")
    bar, repeat = random.choice(["", "|"]), random.choice(["", "?", "*", "+", "{2}", "{1,2}"])
    return f"({left} {bar} {right}){repeat}", f"({left_regex}{bar}{right_regex}){repeat}"


def test_random_grammars_match_the_same_regular_expression():
    texts = ["".join(letters) for size in range(4) for letters in product("abé", repeat=size)]
    for seed in range(100):
        source, pattern = random_expression(Random(seed))
        language = grammar(f"root ::= {source}")
        for text in texts:
            assert accepts(language, text) == bool(re.fullmatch(pattern, text)), (source, text)


def test_classes_hold_exactly_their_characters():
    random = Random(0)
    edges = [0x7F, 0x7FF, 0xFFF, 0x1040, 0xD7F0, 0xE010, 0xFFFF, 0x3FFFF, 0x51234, 0x10FFF0]
    points = sorted(edge + step for edge in edges for step in (-2, -1, 0, 1, 2))
    for _ in range(60):
        first, last = sorted(random.sample(points, 2))
        language = grammar(rf"root ::= [\U{first:08x}-\U{last:08x}]")
        held = [point for point in points if accepts(language, chr(point))]
        assert held == [point for point in points if first <= point <= last]
        assert first <= ord(random_answer(language, random)) <= last


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "'root'"),
        ("root ::= missing", "'missing'"),
        ('start: "lark"', "line 1"),
        ('root ::= "a"\n"b")', "line 2"),
        ('root ::= "a', "line 1"),
        (r'root ::= "\q"', "escape"),
        ('root ::= "\ud800"', "surrogate"),
        ('root ::= "a"{3,1}', "counts"),
        ("root ::= <thought>", "'<thought>' is not one token"),
        (f"root ::= <[{CONTROL}]>", "control token"),
        ("root ::= <[200]>", "part of a character"),
        ("root ::= !<[99999]>", "does not have"),
        ("root ::= <[9-7]>", "token ids"),
        ("root ::= <[0-99999999999999999999]>", "over 4000000 tokens"),
        ('root ::= "a" loop\nloop ::= "b" loop', "'loop' can never end"),
        ('root ::= "a"? other\nother ::= root "b" | "c"', "left-recursive"),
        ("root ::= " + "(" * 5000, "nested"),
        ("root ::= " + "(" * 90 + '"a"' + ")?????????" * 90, "nested"),
        ("root ::= " + '"a"{0,99999} ' * 50, "too large"),
        ('root ::= (("a"{1000}){1000}){1000}', "shortest answer"),
        ("root ::= b{1000}\nb ::= c{1000}\nc ::= [a-z]{1000}", "shortest answer"),
        (None, "string"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_grammars_name_the_cause(source, cause):
    with pytest.raises(ConstraintError, match=cause):
        grammar(source)
