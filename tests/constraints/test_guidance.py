import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from random import Random

import pytest

from tests.constraints.languages import (
    CONTROL,
    END_TOKENS,
    MARKER,
    VOCABULARY,
    accepts,
    check,
    random_answer,
    token,
)
from tokentrie.constraints.guidance import llg
from tokentrie.constraints.guidance.regex import compile_regex
from tokentrie.constraints.matcher import FREE_SPAN
from tokentrie.errors import ConstraintError

TEXTS = ["".join(letters) for size in range(4) for letters in product("ab1-[&/ \n", repeat=size)]


@pytest.mark.parametrize(
    "pattern",
    [
        *[
            "",
            "a|",
            "^a*$",
            r"\Aa+?b\Z",
            "(^a$)|(^b)",
            "(?P<x>a){,2}",
            "a{2}|{",
            "(?i)A/B",
            "(?s)..",
        ],
        *[
            r"[\w-]\d",
            r"[^\d\s]+",
            r"[a\-b][\[&]",
            "[]a]",
            r"\W\D\S",
            r"\/\ \&",
            r"\x61\u0062?",
            ".",
        ],
        *["(?!a|1$).+", "^(?=.*1)(?!.*-)[ab1-]*$", "[a-b-1]", "[+--]"],
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_regexes_mean_what_they_mean_in_python(pattern):
    language, oracle = compile_regex(pattern, VOCABULARY), re.compile(pattern.replace("$", r"\Z"))
    for text in TEXTS:
        assert accepts(language, text) == bool(oracle.fullmatch(text)), text


def test_unicode_classes_and_ascii_shorthands():
    check(compile_regex(r"\p{L}\d\uD83D\uDE00", VOCABULARY), ["é1😀"], ["11😀", "é٣😀"])


@pytest.mark.parametrize(
    "pattern",
    [
        *["(", "a)", "[a", "*", "a\\", r"\q", "a{3,1}", r"(a)\1", r"\Ba", "(?<=a)b", "a^b", "a*+"],
        *["\ud800", "(?!a)a", "(" * 500 + ")" * 500, "((a{999}){999}){999}", "a" * 200_000, 7],
        *["a" + "*" * 20_000, "a{" + "9" * 5000 + "}", r"\uD83D\uDEzz"],
    ],
    ids=lambda pattern: ascii(pattern)[:20],
)
def test_bad_regexes_are_errors(pattern):
    with pytest.raises(ConstraintError):
        compile_regex(pattern, VOCABULARY)


def test_only_text_and_end_tokens_are_allowed():
    start = compile_regex("(?s).*", VOCABULARY).start()
    assert {CONTROL, MARKER, *END_TOKENS} & set(start.allowed()) == set(END_TOKENS)
    assert [start.after(each) for each in (CONTROL, MARKER, *END_TOKENS, -1, 10**6)] == [None] * 6
    assert (start.may_end, start.finished, start.span) == (True, False, FREE_SPAN)


def test_forced_text_may_be_spelled_in_any_way():
    start = compile_regex("abc!", VOCABULARY).start()
    assert set(start.allowed()) == {token("a"), token("ab"), token("abc")}
    run, end = start.forced_run()
    assert (run, end.finished) == ((token("abc"), token("!")), True)


@pytest.mark.parametrize(
    ("pattern", "forced"),
    [("-user(name|Id)", b"-"), ("-user(Id|No)", b"-user"), ("-[éè]", b"-"), ("a?", b"")],
)
def test_a_forced_run_holds_back_what_a_longer_token_could_cover(pattern, forced):
    assert VOCABULARY.spell(compile_regex(pattern, VOCABULARY).start().forced_run()[0]) == forced


def test_a_language_outlives_a_resource_error(monkeypatch):
    monkeypatch.setattr(llg, "_LEXER_FUEL_IN_STEP", 2000)
    start = compile_regex("1|xxxxxxxxxx((.{0,40}a){1,40}b){1,40}", VOCABULARY).start()
    with pytest.raises(ConstraintError, match="llguidance"):
        start.after_bytes(b"x" * 10 + b"ab" * 30).allowed()
    assert start.after(token("1")).finished


def test_threads_share_a_language_and_its_positions():
    pattern = r"(\d{2}-[ab]{1,3};){5}"
    language = compile_regex(pattern, VOCABULARY)
    start = language.start()

    def answer(seed):
        text = random_answer(language, Random(seed))
        return re.fullmatch(pattern, text) and start.after_bytes(text.encode()).finished

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(answer, range(40)))
