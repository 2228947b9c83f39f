import copy
import dataclasses
import json
import pickle
import random

import pytest

from tests.json_samples import chunks, damaged, random_layout, random_value
from tokentrie.decode.fields import FieldTracker, scalar_fields
from tokentrie.events import FieldDone, FieldStart, FieldText, Partial
from tokentrie.json_scanner import MAX_PATH_DEPTH


def track(pieces):
    tracker = FieldTracker()
    return [event for piece in pieces for event in tracker.push(piece)] + tracker.finish()


def expected_events(value, path=()):
    if path:
        yield FieldStart(path)
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from expected_events(child, (*path, key))
    elif path and isinstance(value, str) and value:
        yield FieldText(path, value)
    if path:
        yield FieldDone(path, value)


def joined(events):
    """The field events, with each string's pieces put together."""
    merged = []
    for event in events:
        if isinstance(event, FieldText) and isinstance(merged[-1], FieldText):
            merged[-1] = FieldText(event.path, merged[-1].text + event.text)
        elif not isinstance(event, Partial):
            merged.append(event)
    return merged


def test_events_push_by_push():
    tracker = FieldTracker()
    assert tracker.push('{"items": [{"title": "a\\') == [
        FieldStart(("items",)),
        FieldStart(("items", 0)),
        FieldStart(("items", 0, "title")),
        FieldText(("items", 0, "title"), "a"),
        Partial({"items": [{"title": "a"}]}),
    ]
    text, done, partial = tracker.push('n"')
    assert (text.name, text.text, done.value) == ("items[0].title", "\n", "a\n")
    assert tracker.push(', "n": 1') == [FieldStart(("items", 0, "n"))]
    assert tracker.push("5") == []
    assert tracker.finish() == [
        FieldDone(("items", 0, "n"), 15),
        Partial({"items": [{"title": "a\n", "n": 15}]}),
    ]
    assert partial.value == {"items": [{"title": "a\n"}]}


def test_events_follow_the_document_however_it_is_cut():
    rng = random.Random(3)
    for _ in range(600):
        value = random_value(rng)
        events = track(chunks(rng, random_layout(rng, value)))
        assert joined(events) == list(expected_events(value))
        assert events[-1] == Partial(value)


def test_a_partial_read_late_is_what_it_was_when_sent():
    rng = random.Random(4)
    for _ in range(200):
        pieces = list(chunks(rng, random_layout(rng, [random_value(rng)])))
        tracker, early = FieldTracker(), []
        for piece in pieces:
            partials = [event for event in tracker.push(piece) if isinstance(event, Partial)]
            assert len(partials) <= 1
            early += [copy.deepcopy(partial.value) for partial in partials]
        assert [event.value for event in track(pieces) if isinstance(event, Partial)] == early


def test_a_partial_is_an_ordinary_frozen_dataclass():
    assert pickle.loads(pickle.dumps(track(["[1]"])[-1])) == Partial([1])
    assert dataclasses.asdict(track(["[1]"])[-1]) == {"value": [1]}
    with pytest.raises(dataclasses.FrozenInstanceError):
        track(["[1]"])[-1].value = 2


def test_damaged_text_gives_the_same_events_however_it_is_cut():
    rng = random.Random(5)
    for _ in range(1500):
        text = damaged(rng, random_layout(rng, [random_value(rng, 2)]))
        assert joined(track(chunks(rng, text))) == joined(track([text]))


@pytest.mark.parametrize("text", ['Verdict: {"a": 1}', "3 apples", "true story", "nothing", ""])
def test_prose_gives_no_events(text):
    assert track(text) == track([text]) == []


def test_fields_past_the_depth_limit_appear_only_in_values():
    events = track(["[" * 5000, "]" * 5000])
    assert sum(isinstance(event, FieldDone) for event in events) == MAX_PATH_DEPTH
    value, depth = next(event for event in events if isinstance(event, Partial)).value, 1
    while value:
        value, depth = value[0], depth + 1
    assert depth == 5000


def test_scalar_fields():
    text = '{"é": "a\\"b", "rows": [{"n": -1.5}, null], "none": {}}'
    fields = scalar_fields(text)
    assert [field[:2] for field in fields] == [("é", 'a"b'), ("rows[0].n", -1.5), ("rows[1]", None)]
    assert all(json.loads(text[start:end]) == value for _, value, start, end in fields)
    assert scalar_fields("plain words") == []
