"""Patterns speak of a string's value, whatever escapes its JSON spelling needs."""

import ipaddress
import json
import re
from itertools import product
from random import Random

import pytest
from jsonschema import Draft202012Validator as Validator

from tests.constraints.languages import VOCABULARY, accepts, check, random_answer, schema_language
from tokentrie.constraints.guidance import llg
from tokentrie.constraints.schema.formats import FORMAT_PATTERNS
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.schema.shapes import resolved, spell
from tokentrie.errors import ConstraintError

# With the letters and digits that escapes are made of.
ALPHABET = '"\\\n\t\x00\x1b\x7f/nNu0 é😀'
ATOMS = [
    *map(re.escape, ALPHABET),
    *[".", r"\s", r"\S", r"\d", r"\D", r"\n", r"\x22", r"\u005c", "(?s:.)", "(?-s:.)", "(?i:n)"],
    *['[^"]', r"[^\\]", r"[^\n\t]", r'["\\]', "[ -~]", r"[\x00-\x1f]", r"[^\x00-\x10u]", "[^n]"],
]
SHORT_TEXTS = ["".join(each) for size in range(3) for each in product(ALPHABET, repeat=size)]


def random_body(random, depth=0):
    parts = []
    for _ in range(random.randint(1, 3 - depth)):
        part = random.choice(ATOMS)
        if depth < 2 and random.random() < 0.2:
            part = f"(?:{random_body(random, depth + 1)}|{random_body(random, depth + 1)})"
        parts.append(part + random.choice(["", "", "?", "*", "+", "{0,2}"]))
    return "".join(parts)


def random_pattern(random):
    """Its end is `\\Z`, since Python's `$` also matches before a last newline."""
    ahead = f"^(?{random.choice('=!')}{random.choice(['', '.*'])}{random.choice(ATOMS)})"
    start = random.choice(["", "", "(?i)", "(?s)"]) + random.choice(["", "^", "^", ahead])
    return start + random_body(random) + random.choice(["", r"\Z", r"\Z"])


def sample_texts(random):
    longer = ["".join(random.choices(ALPHABET, k=random.randint(3, 5))) for _ in range(40)]
    return SHORT_TEXTS + longer


def agree(schema, values, random):
    """Exactly the valid values are accepted, and what can be written is valid."""
    validator = Validator(schema)
    valid = [value for value in values if validator.is_valid(value)]
    try:
        language = schema_language(schema, VOCABULARY)
    except ConstraintError as error:
        language, cause = None, str(error)
    if language is None:  # A kind of key that cannot exist is refused too.
        assert not any(valid) or "'patternProperties' at $: no text satisfies" in cause, schema
        return False
    assert [value for value in values if accepts(language, spell(value))] == valid, schema
    for _ in range(3 if "maxLength" in schema else 0):  # Otherwise chance may never end it.
        validator.validate(json.loads(random_answer(language, random)))
    return any(valid)


def test_random_patterns_mean_what_they_mean_in_python():
    satisfied = 0
    for random in map(Random, range(120)):
        lengths = random.choice([{}, {}, {"maxLength": 3}, {"minLength": 2, "maxLength": 9}])
        schema = {"type": "string", "pattern": random_pattern(random), **lengths}
        satisfied += agree(schema, sample_texts(random), random)
    assert satisfied > 80


def random_assertions(random, depth=0):
    def inner():
        return random_assertions(random, depth + 1)

    plain = [
        lambda: random.choice(["a", "b", "-", ".", "[ab]"]) + random.choice(["", "?", "*", "+"])
    ]
    flat = [
        lambda: random.choice(["^", r"\Z", r"\b"]),
        lambda: f"(?<{random.choice('=!')}{random.choice(['-', '[ab]', 'ab', 'a|b', '^a'])})",
        lambda: f"((?!{random.choice(['a', 'a|-b', 'a?'])}).){random.choice('*+')}\\Z",
    ]
    nested = [
        lambda: f"(?{random.choice('=!')}{inner()})",
        lambda: f"({inner()}|{inner()}){random.choice(['', '', '?', '{2}', '{1,2}'])}",
    ]
    kinds = plain * 9 + flat + nested * 2 * (depth < 2)
    return "".join(random.choice(kinds)() for _ in range(random.randint(1, 4 - depth)))


def test_random_lookarounds_mean_what_they_mean_in_python():
    texts = ["".join(each) for size in range(5) for each in product("ab-", repeat=size)]
    compiled = 0
    for random in map(Random, range(200)):
        test = {"pattern": random.choice(["", "^"]) + random_assertions(random)}
        schema = {"enum": texts, **random.choice([test, test, {"not": test}])}
        valid = set(filter(Validator(schema).is_valid, texts))
        try:
            assert set(resolved(read_schema(schema)).values) == valid, schema
            compiled += 1
        except ConstraintError as error:
            assert not valid or "at this place" in str(error), schema  # noqa: PT017
    assert compiled > 100


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"(?=.*\d)(?=.*[A-Z])\S{6,}", ["Secret1", "secret1", "Se1", "a Secret1"]),
        (r"^(?:(?!-)[a-z\d-]{1,9}(?<!-)\.)+[a-z]{2,}$", ["a-b.c.org", "a.-b.org", "a-.org"]),
        (r"^(?![_.])[\w.]+(?<![_.])(?<!bot)$", ["a.b", "_a", "a.", "robot"]),
        (r"^P(?=\d|T)(\d+D)?(T(?=\d)(\d+H)?(\d+M)?)?$", ["P1D", "P1DT2M", "P", "P1DT"]),
        (
            r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,2}$|(?=[\d.]{1,4}$)\d*\.\d*$)",
            ["12", "1.25", ".", "1.255"],
        ),
        (r"^(\d{1,3}(\.(?!$)|$)){4}$", ["1.2.3.4", "1.2.3.4.", "1.2.3"]),
        (r"^((?!admin).)*$", ["", "admi", "my admin"]),
        (r"(?i)\bcat\b", ["a Cat.", "cat", "cats", "scat"]),
    ],
)
def test_everyday_lookarounds(pattern, texts):
    assert agree({"type": "string", "pattern": pattern}, texts, Random(0))


def test_random_patterns_filter_an_enum():
    satisfied = 0
    for random in map(Random, range(200, 225)):
        texts = sample_texts(random)
        satisfied += agree({"enum": texts, "pattern": random_pattern(random)}, texts, random)
    assert satisfied > 15


def test_random_key_patterns_pick_the_value():
    satisfied = 0
    for random in map(Random, range(300, 330)):
        pattern = random_pattern(random)
        named = {"propertyNames": {"pattern": pattern}, "additionalProperties": {"const": 1}}
        patterned = {
            "properties": {name: {} for name in random.sample(ALPHABET, 2)},
            "patternProperties": {pattern: {"const": 1}},
            "additionalProperties": {"const": 2},
        }
        schema = {"type": "object", **random.choice([named, patterned, patterned])}
        values = [{key: number} for key in sample_texts(random)[::2] for number in (1, 2)]
        satisfied += agree(schema, values, random)
    assert satisfied > 20


def test_a_forbidden_character_is_forbidden_in_every_spelling():
    name = schema_language({"type": "string", "pattern": r'^[^\\/:*?"<>|]+$'}, VOCABULARY)
    escaped = [r'"a\\b"', r'"a\"b"', r'"a\/b"', r'"a\u005cb"', r'"a\u0022b"', r'"a\u003ab"']
    check(name, ['"report 7.txt"', r'"a\tb"'], escaped)


def test_the_flag_i_does_not_reach_escapes():
    language = schema_language({"type": "string", "pattern": r"(?i)^\n\x1bn$"}, VOCABULARY)
    check(language, [r'"\n\u001bN"'], [r'"\N\u001bn"', r'"\n\U001bn"'])


@pytest.mark.parametrize("name", FORMAT_PATTERNS)
def test_a_format_admits_only_what_its_pattern_does(name):
    schema, random = {"type": "string", "format": name}, Random(name)
    language = schema_language(schema, VOCABULARY)
    oracle = re.compile(FORMAT_PATTERNS[name], re.ASCII)
    for _ in range(5):
        value = json.loads(random_answer(language, random))
        Validator(schema, format_checker=Validator.FORMAT_CHECKER).validate(value)
        for mark in ["", *ALPHABET]:
            at = random.randint(0, len(value))
            text = value[:at] + mark + value[at:]
            assert accepts(language, spell(text)) == bool(oracle.fullmatch(text)), text


@pytest.mark.parametrize("name", ["duration", "email", "hostname", "ipv4", "ipv6", "uri"])
def test_formats_agree_with_those_of_llguidance(name):
    schema, random = {"type": "string", "format": name}, Random(name)
    language, theirs = schema_language(schema, VOCABULARY), llg.byte_cursor(llg.json_rule(schema))
    for _ in range(12):
        text = random_answer(language, random)
        for changed in [text, *(text[:at] + text[at + 1 :] for at in range(1, len(text) - 1, 7))]:
            end = theirs.advance(llg.FIRST_STEP, list(changed.encode()))
            assert accepts(language, changed) == bool(end and theirs.is_accepting(end)), changed


def test_addresses_are_those_of_the_standard_library():
    language = schema_language({"type": "string", "format": "ipv6"}, VOCABULARY)
    for groups in product([0, 0xAB], repeat=8):
        address = ipaddress.IPv6Address(b"".join(group.to_bytes(2) for group in groups))
        check(language, [spell(address.compressed), spell(address.exploded)])


def test_the_format_regex_admits_only_what_compiles():
    language, random = schema_language({"format": "regex", "type": "string"}, VOCABULARY), Random(0)
    check(language, [spell(r"^(\+\d{1,3})?[A-Za-z0-9._-]+(?:a|b)*$")])
    for _ in range(3000):
        text = "".join(random.choices("az1-,{}[]()^$*?|\\", k=random.randint(1, 6)))
        if accepts(language, spell(text)):
            re.compile(text)


def test_a_host_name_has_at_most_253_characters():
    language = schema_language({"type": "string", "format": "hostname"}, VOCABULARY)
    check(language, [spell("a." * 126 + "a")], [spell("a." * 126 + "ab"), spell("a" * 64)])


def test_a_lookahead_works_beside_a_format():
    schema = {"type": "string", "format": "email", "pattern": r"^(?!\.)(?!admin@).*\.org$"}
    check(schema_language(schema, VOCABULARY), ['"a@b.org"'], ['"admin@b.org"', '"b.org"'])


def test_one_parser_tries_all_values_of_an_enum(monkeypatch):
    made, new_parser = [], llg.new_parser
    monkeypatch.setattr(llg, "new_parser", lambda *given: made.append(1) or new_parser(*given))
    words = [f"w{number}" for number in range(20_000)]
    check(schema_language({"enum": words, "pattern": "7$"}, VOCABULARY), ['"w17"'], ['"w71"'])
    assert len(made) < 5
