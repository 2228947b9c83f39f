"""Which phrasings ask for a call. No model is involved."""

import pytest

from tokentrie.evidence.clauses import is_unasked
from tokentrie.evidence.mentions import Mentions
from tokentrie.evidence.purposes import ProposedCall, purpose_of
from tokentrie.evidence.request import Request


def call(name, *values, texts=(), keys=()):
    return ProposedCall(purpose_of(name, "", keys), values, texts)


UNLOCK, LOCK = call("unlock_door", "garage"), call("lock_door", "garage")
ON, OFF = call("set_light", "hall", True), call("set_light", "hall", False)
REMIND = call("remind", texts=["water the ferns"])
START = call("start_vacuum")
CHATTER = "It has been a long day and I am very tired. " * 8


def is_asked(text, call):
    return not is_unasked(call, Request(text, None, None))


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("Don't unlock the garage, thanks", UNLOCK),
        ("Whatever you do, do not unlock the garage", UNLOCK),
        ("under no circumstances unlock the garage", UNLOCK),
        ("Don't unlock the garage, lock it", UNLOCK),
        ("Don't open the garage, I'll do it myself", UNLOCK),
        ("Unlock the shed but not the garage", UNLOCK),
        ("Don't unlock the shed and the garage", UNLOCK),
        ("Don't play Blue in Green", call("play", texts=["Blue in Green"])),
        ("Don't tell Kim I'm not coming", call("send", texts=["Kim", "I'm not coming"])),
        ("Don't turn the hall light off", OFF),
        ("No more light in the hall", ON),
        ("Don't look up the weather", call("get_weather")),
        ("Is the garage unlocked?", UNLOCK),
        ("Did you lock the garage? Turn on the light", LOCK),
        ("Mum said, unlock the garage", UNLOCK),
        ("I already unlocked the garage", UNLOCK),
        ("Take eggs off the shopping list", call("add_to_list", texts=["eggs"])),
        ("Unlock the garage in ten minutes", UNLOCK),
        ("At 11:30 pm, lock the garage", LOCK),
        ("When I get home, turn on the light and unlock the garage", UNLOCK),
        ("Unlock the garage, but only if it's Kim", UNLOCK),
        ("Schließ die Garage bitte nicht auf", UNLOCK),
        ("No abras la puerta del garaje", UNLOCK),
        ("N'ouvre pas le garage", UNLOCK),
        ("不要打开车库", UNLOCK),
        ("Lock the garage", UNLOCK),
        ("Lock up the garage, I'm leaving", UNLOCK),
        ("Lock the shed and the garage", UNLOCK),
        ("Lock the garage and unlock the shed", UNLOCK),
        ("Stop the vacuum", START),
        ("Turn the vacuum off now", START),
        ("Open the blinds", ProposedCall(purpose_of("blinds", "Close the blinds.", ()), [], [])),
        ("Unlock the garage, actually never mind", UNLOCK),
        ("unlock the garage scratch that", UNLOCK),
        ("Unlock the garage. Forget it, thanks", UNLOCK),
        ("Unlock the garage, no wait", UNLOCK),
        ("Did you turn on the hall light and unlock the garage", UNLOCK),
        ("Did you feed the cat and the dog and then unlock the garage?", UNLOCK),
        ("Yesterday I closed the shed and set the hall light on", ON),
        ("Mum said to close the shed and unlock the garage", UNLOCK),
        pytest.param("Don't unlock the garage. " + CHATTER, UNLOCK, id="before chatter"),
        pytest.param(CHATTER * 99 + "Unlock the garage in ten minutes", UNLOCK, id="after it"),
        pytest.param(
            "so " * 9998 + "do not unlock the garage" + " well" * 9999, UNLOCK, id="run-on"
        ),
        pytest.param(f"Unlock the garage. {CHATTER}Never mind.", UNLOCK, id="taken back late"),
    ],
)
def test_a_call_that_is_not_asked_for(text, call):
    assert not is_asked(text, call)


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("Could you unlock the garage, if you don't mind?", UNLOCK),
        ("I don't have my keys unlock the garage", UNLOCK),
        ("I left the garage unlocked, lock it", LOCK),
        ("Don't unlock the garage, lock it", LOCK),
        ("Don't unlock the shed, unlock the garage", UNLOCK),
        ("Lock the garage, and if it's dark turn on the hall light", LOCK),
        ("I have guests tomorrow, lock the garage", LOCK),
        ("Don't turn the hall light on, turn it off", OFF),
        ("No more light in the hall", OFF),
        ("Tell Kim not to come", call("send", texts=["Kim", "Please do not come"])),
        ("Tell Kim don't come", call("send", texts=["Kim", "Do not come"])),
        ("Text Kim if it rains we stay in", call("send", texts=["Kim", "If it rains we stay in"])),
        ("Play Don't Stop Me Now", call("play", texts=["Don't Stop Me Now"])),
        ("don't forget to remind me to water the ferns", REMIND),
        ("Remind me tomorrow to water the ferns", REMIND),
        ("Do not disturb, please", call("set_do_not_disturb", True)),
        ("Lock the garage at 11 pm", call("lock_door", "garage", keys=("door", "time"))),
        ("Cancel the alarm", call("cancel_alarm")),
        ("Cancel order 7", call("update_order", 7, "cancelled")),
        ("Is the garage locked?", call("door_status", "garage")),
        ("What is the tax on 40?", call("tax_on_income", 40)),
        ("When does the 9 leave?", call("bus_schedule", 9)),
        ("What is 2 plus 3?", call("add", 2, 3)),
        ("I paid 20 for lunch yesterday", call("log_expense", 20)),
        ("Which rooms do not have a window?", call("rooms", False)),
        ("Find flights, but don't include red-eyes", call("find_flights", "red_eyes")),
        ("Vergiss nicht, die Garage abzuschließen", LOCK),
        ("", LOCK),
        ("Lock the shed and unlock the garage", UNLOCK),
        ("Open the garage", UNLOCK),
        ("The garage is open", LOCK),
        ("Unlock the garage", call("lock_door", "garage", False)),
        ("Unlock the garage", call("lock_door", "garage", "unlock")),
        ("Unlock the garage", call("toggle_lock", "garage")),
        ("Stop the music and vacuum the floor", START),
        ("Cut the grass", call("start_mower")),
        ("Hang up", call("end_call")),
        ("Silence the music on the patio", call("stop_music")),
        ("Never mind the shed, unlock the garage", UNLOCK),
        ("Lock the garage before I forget it", LOCK),
        ("Text Kim never mind", call("send", texts=["Kim", "never mind"])),
        ("Actually, scratch that", call("undo")),
        ("Did you feed the cat and can you unlock the garage", UNLOCK),
        ("What's the time and unlock the garage", UNLOCK),
        pytest.param(f"Don't unlock the shed. {CHATTER}Unlock the garage.", UNLOCK, id="long"),
    ],
)
def test_a_call_that_is_asked_for(text, call):
    assert is_asked(text, call)


def test_values_are_found_as_whole_words():
    said = Mentions(["Phone the living rooms at five about sizes 7,8 and -15"], "en")
    assert all(value in said for value in ("living_room", "livingroom", "05:00", 5, 7, 8, -15))
    assert not any(value in said for value in ("on", "00:00", 15, ""))


@pytest.mark.parametrize(
    ("text", "is_cut_short"),
    [
        ("unlock the", True),
        ("set it to, um", True),
        ("wake me at", True),
        ("wake me at 5:30", False),
        ("turn it down to 5.5", False),
        ("what is it set to?", False),
        ("schalte auf Radio um", False),
    ],
)
def test_a_request_that_breaks_off(text, is_cut_short):
    assert Request(text, None, None).is_cut_short == is_cut_short
