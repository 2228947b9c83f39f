"""Prompted calls on a name that is also a noun. No model is involved."""

import pytest

from tests.evidence.test_exclusions import reason

PEOPLE = {"enum": ["Bill", "Grant", "Rose Hill", "Dad", "Doctor", "Tom"]}
FIELDS = {"contact": PEOPLE, "recipientName": {"type": "string"}, "category": PEOPLE}


@pytest.mark.parametrize("key", ["contact", "recipientName"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("pay the bill", "Bill"),
        ("Pay the Bill", "Bill"),
        ("pay my phone bill", "Bill"),
        ("send money for the bills", "Bill"),
        ("pay Tom for the bill", "Bill"),
        ("pay the grant", "Grant"),
        ("pay for the rose", "Rose Hill"),
    ],
)
def test_a_noun_is_no_person(text, name, key):
    assert reason(text, {key: name}, "pay", FIELDS) == "unknown"


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("pay bill", {"contact": "Bill"}),
        ("send the money to bill", {"contact": "Bill"}),
        ("pay Bill for the bill", {"contact": "Bill"}),
        ("pay my friend Bill", {"contact": "Bill"}),
        ("paga el dinero a Bill por favor", {"contact": "Bill"}),
        ("pay him for the bill", {"contact": "Bill"}),
        ("pay my dad", {"contact": "Dad"}),
        ("pay the doctor", {"contact": "Doctor"}),
        ("pay the bill", {"category": "Bill"}),
    ],
)
def test_a_person_is_still_paid(text, arguments):
    assert reason(text, arguments, "pay", FIELDS) == ""
