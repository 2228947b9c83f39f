"""A task does not take a noun for the contact who has that name."""

import itertools

import pytest

from benchmarks.apps import tools_of
from tests.tasks.test_acting import made, tool
from tests.tasks.test_conversations import said
from tokentrie import Task

PEOPLE, LAMPS = ["Anna", "Tom", "Priya", "Luis"], ["desk", "porch", "hall"]
TOOLS = [
    tool("pay", "contact amount", contact={"enum": PEOPLE}, amount={"type": "number"}),
    tool("light", "lamp", lamp={"enum": LAMPS}),
]
NAMES = {"contact": ["Bill", "Grant Lee", "Dad", "Tom"], "lamp": ["Rose", "desk"]}


def pay(contact, amount=20):
    return [{"name": "pay", "arguments": {"contact": contact, "amount": amount}}]


def light(lamp):
    return [{"name": "light", "arguments": {"lamp": lamp}}]


@pytest.fixture(scope="module")
def task():
    paying = ["pay {} {} dollars", "send {1} dollars to {0}", "please give {} {} dollars"]
    lighting = ["turn on the {} lamp", "switch the {} lamp on", "light the {} lamp please"]
    examples = [
        (text.format(name, amount), pay(name, amount))
        for amount, (text, name) in enumerate(itertools.product(paying, PEOPLE * 2), 11)
    ]
    examples += [(text.format(lamp), light(lamp)) for text in lighting for lamp in LAMPS]
    return Task.learn(examples, tools=TOOLS)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["pay the bill 20 dollars"], []),
        (["pay my bill, 20 dollars"], []),
        (["send 20 dollars to the grant"], []),
        (["pay Tom 20 dollars", pay("Tom"), "and the bill"], []),
        (["pay Tom 20 dollars", pay("Tom"), "and the grant"], []),
        (["pay the bill", "How much?", "20 dollars"], []),
        # Near misses
        (["pay bill 20 dollars"], pay("Bill")),
        (["pay Tom 20 dollars", pay("Tom"), "and bill"], pay("Bill")),
        (["pay Tom 20 dollars", pay("Tom"), "and grant"], pay("Grant Lee")),
        (["pay my dad 20 dollars"], pay("Dad")),
        (["turn on the rose lamp"], light("Rose")),
    ],
)
def test_a_name_takes_no_article_unless_the_examples_names_do(task, turns, expected):
    today = tools_of(TOOLS, {"enums": NAMES})
    assert made(task.predict(said(*turns), tools=today)) == expected
