import pytest

from tokentrie.decode.openers import rejoined


@pytest.mark.parametrize(
    ("constraint", "before", "picked", "expected"),
    [
        ({"schema": dict}, "", "{", '{"'),
        ({"schema": list[str]}, "", "[", "["),  # this vocabulary has no token for []
        ({"schema": dict[str, list[str]]}, '{"a":', " [", ' ["'),
        ({"schema": dict}, "", "{}", "{}"),
        ({"schema": list[int]}, "", "[", "["),
        ({"schema": list[str | None]}, "", "[", "["),
        ({"schema": str}, '"a', "{", "{"),
        ({"grammar": r'root ::= "{" "\n"? "\"a\"}"'}, "", "{", "{"),
        ({}, "", "{", "{"),
    ],
)
def test_a_lone_bracket_joins_what_must_follow(sdk, constraint, before, picked, expected):
    compiled = sdk.compile(**constraint)
    matcher = compiled.language.start().after_bytes(before.encode())
    (token,) = sdk.tokenize(picked)
    assert token in matcher.allowed()
    assert [rejoined(token, matcher, matcher.allowed(), compiled.vocabulary)] == sdk.tokenize(
        expected
    )


def test_an_undescribed_object_has_a_real_first_key(sdk):
    asked = [{"role": "user", "content": "Extract name and age as JSON: Tom is 40"}]
    assert "name" in sdk.generate(asked, schema=dict, max_tokens=30, on_limit="close").value
