import json
import random
import threading

import pytest

from tests.json_samples import chunks, damaged, random_layout, random_text, random_value
from tokentrie.constraints.skeleton.spans import Span
from tokentrie.eliza.extractor import ResponseSkeletonStreamExtractor
from tokentrie.errors import InputError

SKELETON = [Span.literal('{"contexts":'), Span.json("contexts"), Span.literal(',"replyText":')]
SKELETON += [Span.string("replyText"), Span.literal("}")]


class Recording:
    def __init__(self, **options):
        self.text, self.calls, self.events = {}, [], []
        self.extractor = ResponseSkeletonStreamExtractor(
            SKELETON,
            ["replyText"],
            self.on_chunk,
            on_field_start=self.calls.append,
            on_field_done=lambda *call: self.calls.append(call),
            on_event=self.events.append,
            **options,
        )

    def on_chunk(self, delta, field, accumulated):
        assert accumulated == self.text.get(field, "") + delta
        self.text[field] = accumulated

    def run(self, pieces):
        for piece in pieces:
            self.extractor.push(piece)
        self.extractor.flush()
        return self


def test_top_level_fields_are_decoded_however_the_text_is_cut():
    rng = random.Random(10)
    for _ in range(300):
        contexts, reply = [{"replyText": "inner"}, random_value(rng)], random_text(rng) + "😀"
        text = random_layout(rng, {"contexts": contexts, "replyText": reply})
        seen = Recording().run(chunks(rng, text))
        assert seen.text == {"replyText": reply}
        start, (name, written), *rest = seen.calls
        assert (start, name, json.loads(written)) == ("contexts", "contexts", contexts)
        assert rest == ["replyText", ("replyText", reply)]
        assert "".join(event.chunk for event in seen.events[:-1]) == reply
        assert seen.events[-1].event_type == "complete"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('<think>{"replyText":"no"}</think>\n{"replyText":"yes"}', {"replyText": "yes"}),
        ('{"replyText":"a<think>b</think>c <thin"}', {"replyText": "ac <thin"}),
        ('{"replyText":"a\nb <', {"replyText": "a\nb <"}),
        ('<answer>{"replyText":"yes"}</answer>', {"replyText": "yes"}),
        ('{"replyText":"once","replyText":"twice"}', {"replyText": "once"}),
        (' Hi {"replyText":"x"} <', {None: ' Hi {"replyText":"x"} <'}),
        ("<think>hm</think>Hi<think>so</think>!", {None: "Hi!"}),
        ("<think>never closed", {}),
        ("<b>markup</b>", {}),
        ('["replyText"]', {}),
    ],
)
def test_what_is_shown(text, shown):
    assert Recording().run(text).text == Recording().run([text]).text == shown


def test_any_key_order_only_when_unordered():
    text = '{"replyText":"a","contexts":7}'
    assert Recording().run(text).calls == ["replyText", ("replyText", "a")]
    assert Recording(unordered=True).run(text).calls[2:] == ["contexts", ("contexts", "7")]


def test_abort_sends_one_error_and_then_nothing():
    abort = threading.Event()
    seen = Recording(abort_signal=abort)
    seen.extractor.push('{"replyText":"a')
    abort.set()
    seen.run(["b", 'c"}']).extractor.signal_retry(1)
    assert (seen.text, seen.calls) == ({"replyText": "a"}, ["replyText"])
    _, error = seen.events
    assert error.to_json() == {
        "eventType": "error",
        "error": "Cancelled by user",
        "timestamp": error.timestamp,
    }


def test_a_retry_starts_a_new_document():
    seen = Recording()
    seen.extractor.push('{"contexts":[')
    seen.extractor.signal_retry(1)
    assert seen.run(['{"replyText":"b"}']).text == {"replyText": "b"}
    assert [event.event_type for event in seen.events] == ["retry_start", "chunk", "complete"]


def test_damaged_text_gives_the_same_calls_however_it_is_cut():
    rng = random.Random(11)
    for _ in range(1000):
        text = damaged(rng, '<think>a</think> {"contexts":[1],"replyText":"b<think>c</think>\\n"}')
        whole, cut = Recording().run([text]), Recording().run(chunks(rng, text))
        assert (cut.text, cut.calls) == (whole.text, whole.calls)


@pytest.mark.parametrize(
    "options", [{"stream_fields": "replyText"}, {"on_chunk": 1}, {"abort_signal": True}]
)
def test_bad_options(options):
    with pytest.raises(InputError):
        ResponseSkeletonStreamExtractor(**{"skeleton": SKELETON, "stream_fields": []} | options)
