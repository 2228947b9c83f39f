"""A task makes the calls that are asked for, and says why it withholds the others."""

import pickle

import pytest

from tokentrie import SDK, InputError, Task

ROOMS = ["kitchen", "living_room", "bedroom", "office"]


def tool(name, required, **properties):
    parameters = {"type": "object", "properties": properties, "required": required.split()}
    return {"name": name, "parameters": parameters}


TOOLS = [
    tool("light", "room on", room={"enum": ROOMS}, on={"type": "boolean"}),
    tool("unlock", "door", door={"enum": ["front", "back"]}),
    tool("is_locked", "door", door={"enum": ["front", "back"]}),
    tool("heat", "degrees", degrees={"type": "integer", "maximum": 30}, room={"enum": ROOMS}),
    tool("remind", "what", what={"type": "string"}),
]


def calls(name, *values):
    keys = next(each for each in TOOLS if each["name"] == name)["parameters"]["properties"]
    return [{"name": name, "arguments": dict(zip(keys, values, strict=False))}]


EXAMPLES = [
    ("turn on the kitchen light", calls("light", "kitchen", True)),
    ("bedroom light on", calls("light", "bedroom", True)),
    ("switch the office lamp on please", calls("light", "office", True)),
    ("can you put the lounge lights on", calls("light", "living_room", True)),
    ("lights on in the living room", calls("light", "living_room", True)),
    ("turn off the bedroom light", calls("light", "bedroom", False)),
    ("office lights off", calls("light", "office", False)),
    ("switch the lounge light off", calls("light", "living_room", False)),
    ("please turn the kitchen lamp off", calls("light", "kitchen", False)),
    ("lights off in the office", calls("light", "office", False)),
    ("unlock the front door", calls("unlock", "front")),
    ("please unlock the back door", calls("unlock", "back")),
    ("open the back door", calls("unlock", "back")),
    ("can you open the front door", calls("unlock", "front")),
    ("unlock the back door for me", calls("unlock", "back")),
    ("is the front door locked", calls("is_locked", "front")),
    ("is the back door locked?", calls("is_locked", "back")),
    ("did I lock the back door", calls("is_locked", "back")),
    ("have we locked the front door", calls("is_locked", "front")),
    ("set the heating to 20", calls("heat", 20)),
    ("heating to nineteen degrees", calls("heat", 19)),
    ("put the thermostat on 22", calls("heat", 22)),
    ("set the heating to 18 in the bedroom", calls("heat", 18, "bedroom")),
    ("turn the heating to 23 in the office", calls("heat", 23, "office")),
    ("make it 21 degrees", calls("heat", 21)),
    ("remind me to water the plants", calls("remind", "water the plants")),
    ("remind me to call the bank", calls("remind", "call the bank")),
    ("set a reminder to buy stamps", calls("remind", "buy stamps")),
    ("don't forget to remind me to pay the rent", calls("remind", "pay the rent")),
    ("please remind me to feed the fish", calls("remind", "feed the fish")),
    (
        "unlock the front door and turn on the office light",
        calls("unlock", "front") + calls("light", "office", True),
    ),
    ("thanks a lot", []),
    ("what a day", []),
    ("tell me a story", []),
]


@pytest.fixture(scope="module")
def task():
    return Task.learn(EXAMPLES, tools=TOOLS)


def made(result):
    return [{"name": call.name, "arguments": call.arguments} for call in result.tool_calls]


def withheld(result):
    return [(call.name, call.reason, *call.fields) for call in result.withheld_calls]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("switch on the bedroom lamp", calls("light", "bedroom", True)),
        ("turn the lounge lamp off", calls("light", "living_room", False)),
        ("could you unlock the back door", calls("unlock", "back")),
        ("is the back door still locked", calls("is_locked", "back")),
        ("don't forget to remind me to wash the car", calls("remind", "wash the car")),
        ("remind me to unlock the back door", calls("remind", "unlock the back door")),
        ("unlock the front door instead of the back door", calls("unlock", "front")),
        ("set the heating to 20, no, 22", calls("heat", 22)),
        ("set the heating from 20 to 24", calls("heat", 24)),
        ("turn on the kitchen light, not the bedroom", calls("light", "kitchen", True)),
        (
            "switch off the office and bedroom lights",
            calls("light", "office", False) + calls("light", "bedroom", False),
        ),
        (
            "set the heating to 17 and then turn off the kitchen light",
            calls("heat", 17) + calls("light", "kitchen", False),
        ),
    ],
)
def test_what_is_asked_for_is_called(task, text, expected):
    result = task.predict(text)
    assert (made(result), withheld(result)) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        "never unlock the back door",
        "there's no need to unlock the front door, thanks",
        "unlock the front door in ten minutes",
        "if the courier comes, unlock the back door",
        "my brother told me to unlock the front door",
        "I turned off the kitchen light an hour ago",
        "why is the heating set to 25?",
        "cancel the reminder to buy stamps",
        "set the heating to 24 but only if it freezes",
        "unlock the front door, actually never mind",
        "did you turn on the kitchen light and unlock the front door",
        "shut the front door",
        "stop unlocking the back door",
    ],
)
def test_what_is_not_asked_for_is_withheld(task, text):
    result = task.predict(text)
    assert not result.tool_calls
    assert {call.reason for call in result.withheld_calls} == {"not_asked"}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("turn on the lights", ("light", "missing", "room")),
        ("unlock the", ("unlock", "missing", "door")),
        ("unlock the side door", ("unlock", "unknown", "door")),
        ("turn on the guest bedroom light", ("light", "unknown", "room")),
        ("set the heating to 18 in the cellar", ("heat", "unknown", "room")),
        ("unlock all doors apart from the back", ("unlock", "unknown", "door")),
        ("make it 3 degrees warmer", ("heat", "unknown", "degrees")),
        ("set the heating to 95", ("heat", "out_of_range", "degrees")),
        ("set the volume to 20", ("heat", "unsure")),
        ("set volume to 20", ("heat", "unsure")),
    ],
)
def test_no_argument_is_made_up(task, text, fault):
    result = task.predict(text)
    assert (made(result), withheld(result)) == ([], [fault])


def go(place):
    return [{"name": "go", "arguments": {"place": place}}]


def window(is_open):
    return [{"name": "window", "arguments": {"open": is_open}}]


@pytest.fixture(scope="module")
def wider():
    tools = [
        tool("go", "place", place={"type": "string"}),
        tool("window", "open", open={"type": "boolean"}),
        tool("bell", ""),
    ]
    more = [
        ("set a route to leeds", go("leeds")),
        ("navigate to the airport", go("airport")),
        ("take me to the station", go("station")),
        ("set the destination to york", go("york")),
        ("drive to the museum", go("museum")),
        ("how do i get to the hospital", go("hospital")),
        *((f"{verb} the window", window(True)) for verb in ("open", "open up", "lower", "drop")),
        *((f"{verb} the window up", window(False)) for verb in ("roll", "wind", "put")),
        ("raise the window", window(False)),
        *((f"{verb} the bell", [{"name": "bell", "arguments": {}}]) for verb in ("ring", "sound")),
        ("release the lock on the back door", calls("unlock", "back")),
        ("set the heating to 22 in the house", calls("heat", 22)),
    ]
    return Task.learn(EXAMPLES + more, tools=TOOLS + tools)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("how do i get to the hospital", go("hospital")),
        ("how do i unlock the back door", []),
        ("release the lock on the front door", calls("unlock", "front")),
        ("lock the back door", []),
        ("set the heating to 19 in the house", calls("heat", 19)),
        ("open up the window", window(True)),
    ],
)
def test_an_example_outweighs_what_its_words_usually_mean(wider, text, expected):
    assert made(wider.predict(text)) == expected


def test_the_noun_of_a_command_is_not_its_argument(wider):
    for text in "set the destination", "set a route":
        assert withheld(wider.predict(text)) == [("go", "missing", "place")]
    assert made(wider.predict("set a route to the station")) == go("station")


def test_a_tool_without_parameters_does_not_hide_the_bounds_of_another(wider):
    assert withheld(wider.predict("set the heating to 95")) == [("heat", "out_of_range", "degrees")]


@pytest.mark.parametrize("lead", ["from ", ""])
def test_a_value_after_from_is_kept_if_the_tool_takes_both_ends(lead):
    tools = [tool("move", "start end", start={"type": "integer"}, end={"type": "integer"})]
    examples = [
        (frame.format(lead, a, b), [{"name": "move", "arguments": {"start": a, "end": b}}])
        for frame in ("move the box {}{} to {}", "carry it {}bay {} to bay {}")
        for a, b in ((1, 4), (7, 2), (3, 9), (12, 5))
    ]
    (call,) = Task.learn(examples, tools=tools).predict("move the box from 6 to 8").tool_calls
    assert call.arguments == {"start": 6, "end": 8}


def test_a_sound_command_is_made_beside_a_withheld_one(task):
    result = task.predict("turn on the attic light and set the heating to 19")
    assert made(result) == calls("heat", 19)
    assert withheld(result) == [("light", "unknown", "room")]
    assert result.withheld_calls[0].arguments == {"on": True}
    assert result.sources == {"[0].arguments.degrees": (47, 49)}


def test_an_endless_series_makes_no_call(task):
    assert not task.predict("kitchen and office and " * 400 + "lights off", timeout=60).tool_calls


def test_a_threshold_can_be_set_for_each_tool(task, model_path):
    text = "unlock the back door and set the heating to 19"
    strict = {"min_probability": {"unlock": 1}}
    with SDK(model_path, preload=False) as sdk:
        through_sdk = sdk.generate(text, task=task, **strict)
    for result in task.predict(text, **strict), *task.predict_many([text], **strict), through_sdk:
        assert (made(result), withheld(result)) == (calls("heat", 19), [("unlock", "unsure")])
    assert made(task.predict("set the volume to 20", min_probability=0))
    assert not made(task.predict("never unlock the back door", min_probability=0))
    assert not made(task.predict("unlock the side door", min_probability=0))


@pytest.mark.parametrize("given", [2, "high", {"unlock": -1}, {"explode": 0.5}])
def test_a_bad_threshold_is_refused(task, given):
    with pytest.raises(InputError, match="min_probability"):
        task.predict("unlock the back door", min_probability=given)


def test_a_saved_task_decides_alike_and_keeps_its_report(task):
    copy = pickle.loads(pickle.dumps(task))
    for text in "never unlock the back door", "set the volume to 20", "lounge light off":
        one, other = task.predict(text), copy.predict(text)
        assert (withheld(one), one.probability) == (withheld(other), other.probability)
    stopped, count = copy.report.counter_examples["negated"]
    assert stopped >= 0.8 * count > 0
    assert "Counter-examples" in str(copy.report)


def test_the_items_of_a_list_of_constants_need_evidence_too():
    tools = [
        tool("clean", "rooms", rooms={"type": "array", "items": {"enum": ROOMS}, "minItems": 1})
    ]
    examples = [
        (frame.format(" and ".join(rooms).replace("_", " ")), {"rooms": rooms})
        for frame in ("clean the {}", "vacuum the {} please", "can you hoover the {}")
        for rooms in (["kitchen"], ["office", "bedroom"], ["living_room"], ["bedroom", "kitchen"])
    ]
    task = Task.learn([(t, [{"name": "clean", "arguments": a}]) for t, a in examples], tools=tools)
    (call,) = task.predict("clean the kitchen and the office").tool_calls
    assert call.arguments == {"rooms": ["kitchen", "office"]}
    for text in "clean the garage", "clean the kitchen and the garage":
        assert withheld(task.predict(text)) == [("clean", "unknown", "rooms")]
