"""A task answers the last message in the light of those before it."""

import datetime
import itertools
import random

import pytest

from benchmarks.apps import messages, tools_of
from tests.tasks.test_acting import EXAMPLES, TOOLS, calls, made, tool, withheld
from tokentrie import ExampleError, InputError, NoAnswerError, Task
from tokentrie.tasks.conversations.amending import amendments
from tokentrie.tasks.conversations.texts import MOST_TURNS
from tokentrie.tasks.encoder.states import Reading
from tokentrie.tasks.encoder.utterance import Utterance

KITCHEN = ["turn on the kitchen light", calls("light", "kitchen", True)]
DARK = ["turn off the kitchen light", calls("light", "kitchen", False)]
WHICH = ["turn off the light", "Which room?"]
ATTIC = ["set the heating to 20 in the attic", "Which room?"]
HEATING = ["set the heating to 18 in the bedroom", calls("heat", 18, "bedroom")]
UNLOCKED = ["unlock the front door", calls("unlock", "front")]
BOTH = [
    "turn on the kitchen and office lights",
    calls("light", "kitchen", True) + calls("light", "office", True),
]


@pytest.fixture(scope="module")
def task():
    return Task.learn(EXAMPLES, tools=TOOLS)


def said(*turns):
    return messages(turns, records_calls=True)


@pytest.mark.parametrize("records_calls", [True, False])
@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([*KITCHEN, "and the bedroom too"], calls("light", "bedroom", True)),
        ([*KITCHEN, "turn it off"], calls("light", "kitchen", False)),
        ([*KITCHEN, "no, I meant the office"], calls("light", "office", True)),
        ([*KITCHEN, "thanks", "You're welcome.", "now the office"], calls("light", "office", True)),
        ([*HEATING, "make it twenty"], calls("heat", 20, "bedroom")),
        ([*UNLOCKED, "is it locked?"], calls("is_locked", "front")),
        (
            [*BOTH, "turn them off"],
            calls("light", "kitchen", False) + calls("light", "office", False),
        ),
        (["turn on the light", "Which room?", "the office"], calls("light", "office", True)),
        (["set a reminder to", "To do what?", "ring the vet"], calls("remind", "ring the vet")),
        ([*KITCHEN, "turn it back off"], calls("light", "kitchen", False)),
        ([*DARK, "and the office one too"], calls("light", "office", False)),
        ([*DARK, "and the office one on"], calls("light", "office", True)),
        ([*WHICH, "the office one"], calls("light", "office", False)),
        ([*WHICH, "the ones in the office"], calls("light", "office", False)),
        ([*WHICH, "actually turn the office on"], calls("light", "office", True)),
        ([*ATTIC, "the whole house"], calls("heat", 20)),
        ([*ATTIC, "all of them"], calls("heat", 20)),
        # New commands
        ([*HEATING, "set the heating to 22"], calls("heat", 22)),
        ([*HEATING, "and set the heating to 22"], calls("heat", 22)),
        (["turn on the light", "Which room?", "unlock the back door"], calls("unlock", "back")),
        # Near misses
        ([*WHICH, "the office, it's still on"], []),
        ([*WHICH, "the office one up north"], []),
        ([*KITCHEN, "and the one out in the office"], []),
        ([*DARK, "and up in the office too"], []),
        ([*WHICH, "start with the office"], []),
        ([*WHICH, "all of them"], []),
        ([*ATTIC, "that's all"], []),
        ([*ATTIC, "all but the office"], []),
        ([*KITCHEN, "make it twenty"], []),
        ([*KITCHEN, "don't turn it off"], []),
        ([*KITCHEN, "turn it off in ten minutes"], []),
        ([*KITCHEN, "but not the bedroom"], []),
        ([*KITCHEN, "and the garage too"], []),
        ([*KITCHEN, "thanks"], []),
        ([*HEATING, "yes, make it 18"], []),
        ([*HEATING, "25"], []),
        ([*HEATING, "up 12"], []),
        ([*KITCHEN, "turn them both off"], []),
        (["unlock the", "Which door?", "any but the front door"], []),
        (["set the heating to", "How warm?", "less than 20"], []),
        (["set the heating to", "How warm?", "one moment"], []),
        ([*BOTH, "turn it off"], []),
        ([*HEATING, "make it ninety"], []),
        ([*UNLOCKED, "and the kitchen too"], []),
        (["never unlock the front door", "I won't.", "and the back too"], []),
        (["turn on the light", "Which room?", "never mind"], []),
        (["turn on the light", "Which room?", "not the kitchen"], []),
    ],
)
def test_a_task_that_learned_single_commands_follows_up(task, turns, expected, records_calls):
    assert made(task.predict(messages(turns, records_calls=records_calls))) == expected


@pytest.mark.parametrize(
    ("recorded", "last", "expected"),
    [
        (UNLOCKED[1], "the office", calls("light", "office", False)),
        (UNLOCKED[1], "never mind", []),
        (UNLOCKED[1], "yes", []),
        ([*UNLOCKED[1], *DARK[1]], "the office", []),  # the app chose a room itself
    ],
)
def test_an_incomplete_call_waits_beside_one_that_was_made(task, recorded, last, expected):
    history = said("unlock the front door and turn off the light", recorded, last)
    history.insert(-1, {"role": "assistant", "content": "Done. Which room?"})
    assert made(task.predict(history)) == expected


def test_a_call_that_was_made_is_not_made_again(task):
    assert withheld(task.predict(said(*UNLOCKED))) == [("unlock", "not_asked")]


@pytest.mark.parametrize("last", ["yes, turn it off", "turn it off"])
def test_a_question_about_another_thing_leaves_it_unclear(task, last):
    offer = {"role": "assistant", "content": "The office light is on too. Shall I turn it off?"}
    assert not task.predict([*said(*KITCHEN), offer, *said(last)]).tool_calls


def test_a_follow_up_is_withheld_with_its_reason(task):
    assert withheld(task.predict(said(*HEATING, "make it ninety"))) == [
        ("heat", "out_of_range", "degrees")
    ]
    assert withheld(task.predict(said(*KITCHEN, "and the garage too"))) == [
        ("light", "unknown", "room")
    ]


@pytest.mark.parametrize("records_calls", [True, False])
def test_sources_tell_the_message_of_an_earlier_value(task, records_calls):
    history = [
        {"role": "system", "content": "Be brief."},
        *messages([*HEATING, "make it twenty"], records_calls=records_calls),
    ]
    sources = task.predict(history).sources
    start, stop, message = sources["[0].arguments.room"]
    assert history[message]["content"][start:stop] == "bedroom"
    assert history[-1]["content"][slice(*sources["[0].arguments.degrees"])] == "twenty"


def test_every_interface_follows_up(sdk, task):
    history, expected = said(*KITCHEN, "turn it off"), calls("light", "kitchen", False)
    assert made(sdk.generate(history, task=task)) == expected
    assert [*map(made, task.predict_many([history, "turn it off"]))] == [expected, []]
    assert sdk.evaluate([(history, expected)], task=task).accuracy == 1


@pytest.mark.parametrize("records_calls", [True, False])
def test_only_the_latest_turns_are_looked_at(task, records_calls):
    recent = [*(["nice", "Thanks."] * MOST_TURNS), *KITCHEN, "turn it off"]
    history = [object(), *messages(recent, records_calls=records_calls)]
    assert made(task.predict(history)) == calls("light", "kitchen", False)


def test_a_long_earlier_turn_is_read(task):
    chatter = "It has been a long day. " * 20
    assert not task.predict(said(chatter, "Oh?", "the office")).tool_calls


def test_a_bare_name_picks_no_tool(task):
    tools = tools_of(TOOLS, {"enums": {"door": ["patio door"]}})
    assert task.predict("unlock the patio door", tools=tools).tool_calls
    assert not task.predict("the patio door", tools=tools).tool_calls


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["turn on the ann light", "Which one?", "wu"], "Ann Wu"),
        (["turn on the ann light", "Which one?", "lee"], "Ann Lee"),
        (["turn on the lee light", "Which one?", "ann"], "Ann Lee"),
        (["turn on the ann light", "Which one?", "not wu"], None),
        (["turn on the light for mother"], "Mother"),
        (["turn on the light for mother in law"], None),
        (["turn on the mother-in-law light"], None),
        (["turn on the mother in law light"], None),
        (["turn on the light for sister-in-law"], "Sister in law"),
    ],
)
def test_a_name_is_taken_whole(task, turns, expected):
    rooms = ["Ann Lee", "Ann Wu", "Bob Lee", "Mother", "Sister", "Sister in law"]
    result = task.predict(said(*turns), tools=tools_of(TOOLS, {"enums": {"room": rooms}}))
    assert made(result) == (calls("light", expected, True) if expected else [])


def test_a_boolean_is_answered_by_its_name():
    windows = ["driver", "passenger", "rear"]
    tools = [
        tool("move", "window open", window={"enum": windows}, open={"type": "boolean"}),
        tool("open_trunk", ""),
    ]
    examples = [
        (text.format(each, way), [{"name": "move", "arguments": {"window": each, "open": is_open}}])
        for text in ("roll the {} window {}", "{} window {}")
        for way, is_open in (("down", True), ("up", False))
        for each in windows
    ]
    trunk = [{"name": "open_trunk", "arguments": {}}]
    examples += [(f"{verb} the trunk", trunk) for verb in ("open", "please open", "pop", "unlock")]
    task, asked = Task.learn(examples, tools=tools), ["the rear window", "Open or closed?"]
    for answer, is_open in ("open", True), ("closed", False), ("shut it", False), ("up", False):
        (call,) = task.predict(said(*asked, answer)).tool_calls
        assert call.arguments == {"window": "rear", "open": is_open}
    assert made(task.predict(said(*asked, "open the trunk"))) == trunk


def test_no_turn_is_read_twice(task, monkeypatch):
    read, texts = Reading.read, []
    monkeypatch.setattr(
        Reading, "read", lambda s, own, threads: texts.extend(own) or read(s, own, threads)
    )
    task.predict(said(*["nice", "Thanks."] * 100, "turn it off"))
    assert 1 < len(texts) <= MOST_TURNS + 1


def test_a_call_that_is_not_the_tasks_gives_nothing(task):
    for call in ("light", {"room": ["kitchen"], "on": 3}), ("fly", {}), ("heat", {"room": 5}):
        earlier = [dict(zip(("name", "arguments"), call, strict=True))]
        assert not task.predict(said("do it", earlier, "make it twenty")).tool_calls
    with pytest.raises(InputError, match="message 0"):
        task.predict([{"role": "assistant"}, {"role": "user", "content": "turn it off"}])


def test_any_conversation_gives_valid_calls(task):
    chance = random.Random(0)
    words = [word for text, _ in EXAMPLES for word in text.split()] + ["it", "no", ",", "too"] * 12
    replies = [expected for _, expected in EXAMPLES] + ["Which one?", "Done.", ""] * 10
    for _ in range(300):
        texts = [" ".join(chance.choices(words, k=chance.randrange(6))) for _ in range(3)]
        history = said(texts[0], chance.choice(replies), texts[1], chance.choice(replies), texts[2])
        result = task.predict(history)
        assert 0 <= result.probability <= 1
        assert task._alone.form.accepts(task._alone.form.text(made(result)))
        for start, stop, *message in result.sources.values():
            assert start <= stop <= len(history[[*message, -1][0]]["content"] or "")


@pytest.mark.parametrize(
    ("text", "conversion", "old", "expected"),
    [
        ("make it ten", "duration 1", 300, 600),
        ("make it 45", "duration 60", 60, 45),
        ("make it two", "duration 60", 60, 120),
        ("make it eight", "time %H:%M", "19:00", "20:00"),
        ("make it 8 am", "time %H:%M", "19:00", "08:00"),
        ("at five", "datetime %Y-%m-%dT%H:%M", "2027-03-09T15:00", "2027-03-09T17:00"),
        ("tomorrow", "datetime %Y-%m-%dT%H:%M", "2027-03-09T15:00", "2027-03-02T15:00"),
    ],
)
def test_a_new_value_keeps_what_it_does_not_say(text, conversion, old, expected):
    text = Utterance(text, "en", datetime.datetime(2027, 3, 1, 9))
    assert [value for _, value in amendments(text, conversion, old)] == [expected]


def test_a_short_answer_completes_an_object():
    names = ["Anna", "Omar", "Chen", "Bea", "Tom", "Lucia"]
    frames = ["pay {} ${}", "send {} ${}", "please give {} ${} today"]
    examples = [
        (frame.format(name, amount), {"to": name, "amount": amount})
        for amount, (name, frame) in enumerate(((n, f) for n in names for f in frames), 11)
    ]
    schema = tool("", "to amount", to={"type": "string"}, amount={"type": "number"})["parameters"]
    task = Task.learn(examples, schema=schema)
    with pytest.raises(NoAnswerError):
        task.predict("pay Maya")
    assert task.predict(said("pay Maya", "How much?", "$40")).value == {"to": "Maya", "amount": 40}
    assert task.predict(said("pay Maya $40", "OK", "no, $50")).value == {"to": "Maya", "amount": 50}


CITIES = ["Leeds", "York", "Bath", "Derby", "Hull", "Exeter", "Dover", "Luton"]
BUS = tool("bus", "start end", start={"type": "string"}, end={"type": "string"})


def trip(start, end):
    return [{"name": "bus", "arguments": {"start": start, "end": end}}]


@pytest.fixture(scope="module")
def buses():
    chance, examples = random.Random(0), []
    for _ in range(40):
        start, end = chance.sample(CITIES, 2)
        turns = chance.choice(
            [
                [f"I need a bus from {start}", "Where to?", f"I am going to {end}"],
                [f"Find me a bus to {end}", "From where?", f"I leave from {start}"],
                ["I want a bus", "Where?", f"From {start} to {end}", "Shall I book?", "Yes please"],
            ]
        )
        examples.append((said(*turns), trip(start, end)))
    return Task.learn(examples, tools=[BUS])


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("Yes, do", trip("Bristol", "Oxford")),
        ("No, I am going to Durham", trip("Bristol", "Durham")),
        ("No thanks", []),
        ("Cancel that", []),
        ("Don't go to Durham", []),
        ("How long does it take?", []),
    ],
)
def test_a_task_learns_from_dialogues(buses, last, expected, tmp_path):
    buses.save(tmp_path / "bus.task")
    turns = ["I need a bus from Bristol", "Where to?", "I am going to Oxford", "Book it?", last]
    assert made(Task.load(tmp_path / "bus.task").predict(said(*turns))) == expected


def test_a_preposition_picks_the_field_of_a_new_value():
    texts = ["I need a bus from {0} to {1}", "find a bus to {1} from {0}", "book {0} to {1} please"]
    routes = list(itertools.permutations(CITIES, 2))
    examples = [
        (text.format(*route), trip(*route)) for text, route in zip(itertools.cycle(texts), routes)
    ]
    task = Task.learn(examples, tools=[BUS])
    for last in ("and to Dover too", "make that to Dover instead"):
        turns = said("bus from Leeds to York", trip("Leeds", "York"), last)
        assert made(task.predict(turns)) == trip("Leeds", "Dover")
    turns = said("bus from Leeds to York", trip("Leeds", "York"), "no, from Bath")
    assert made(task.predict(turns)) == trip("Bath", "York")


def test_follow_ups_teach_their_verbs():
    asked = [(f"is the {door} door locked", door) for door in ("front", "back")]
    follow_ups = [
        (said(text, calls("is_locked", door), words), calls("unlock", door))
        for text, door in asked
        for words in ("release it", "please release it", "release that")
    ]
    task = Task.learn([*EXAMPLES, *follow_ups], tools=TOOLS)
    history = said("did I lock the back door", calls("is_locked", "back"), "release it now")
    assert made(task.predict(history)) == calls("unlock", "back")
    assert withheld(task.predict("never unlock the back door")) == [("unlock", "not_asked")]


def test_follow_ups_among_the_examples_test_the_task_and_do_not_mislead_it():
    follow_ups = [
        (said(*KITCHEN, f"and the {room} too"), calls("light", room, True))
        for room in ("bedroom", "office")
    ]
    wrong = (said(*HEATING, "and the office too"), calls("heat", 25, "office"))
    with pytest.warns(UserWarning, match="still answers"):
        task = Task.learn([*follow_ups, wrong, *EXAMPLES], tools=TOOLS)
    assert 2 in {problem.index for problem in task.problems}
    assert [each.index for each in task.held_out] == [*range(len(EXAMPLES) + 3)]
    assert task.held_out[0].value == task.held_out[0].expected
    assert not task.predict("and the bedroom too").tool_calls
    with pytest.raises(ExampleError, match="message from the user"):
        Task.learn([([{"role": "assistant", "content": "Hi"}], []), *EXAMPLES], tools=TOOLS)
