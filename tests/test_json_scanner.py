import json
import random

import pytest

from tests.json_samples import chunks, damaged, random_layout, random_value
from tokentrie.json_scanner import MAX_NUMBER_LENGTH, MAX_PATH_DEPTH, JsonScanner


def scan(pieces):
    scanner = JsonScanner()
    marks = [mark for piece in pieces for mark in scanner.feed(piece)]
    return scanner, marks + scanner.feed("", final=True)


def test_values_paths_and_offsets_agree_with_json_loads():
    rng = random.Random(1)
    for _ in range(1000):
        value = random_value(rng)
        text = random_layout(rng, value)
        scanner, marks = scan(chunks(rng, text))
        assert scanner.done
        assert repr(scanner.root.value) == repr(value)
        for node in (node for step, node, _ in marks if step == "end"):
            expected = value
            for key in node.path:
                expected = expected[key]
            written = text[node.start : node.end]
            assert node.value == expected == json.loads(written)
            assert written == written.strip()


def test_damaged_text_is_accepted_exactly_when_json_accepts_it():
    rng = random.Random(2)
    decoder = json.JSONDecoder(strict=False)
    accepted = 0
    for _ in range(4000):
        text = damaged(rng, random_layout(rng, [random_value(rng, 2)])).lstrip() + " "
        scanner, _ = scan(chunks(rng, text))
        try:
            value, end = decoder.raw_decode(text)
        except ValueError:
            assert not scanner.done, text
        else:
            accepted += 1
            assert scanner.done, text
            assert (scanner.root.value, scanner.root.end) == (value, end)
    assert 400 < accepted < 3600


def test_a_cut_document_is_neither_done_nor_failed():
    text = '{"a\\n": [-1.5e+3, true, null, "\\ud83d\\ude00"], "b": {}}'
    for end in range(len(text)):
        scanner, _ = scan([text[:end]])
        assert (scanner.done, scanner.failed) == (False, False)


def test_a_surrogate_pair_is_never_split():
    _, marks = scan('"\\ud83d\\ude00\\\\ud83d"')
    assert [text for step, _, text in marks if step == "text"] == list("😀\\ud83d")


def test_a_number_waits_for_its_delimiter():
    scanner = JsonScanner()
    scanner.feed("12e")
    assert not scanner.done
    scanner.feed("m")
    assert (scanner.root.value, scanner.unread) == (12, "em")


@pytest.mark.parametrize("size", [7, 10**6])
def test_the_number_limit(size):
    for digits, done in [(MAX_NUMBER_LENGTH, True), (MAX_NUMBER_LENGTH + 1, False)]:
        text = "9" * digits
        scanner, _ = scan(text[at : at + size] for at in range(0, digits, size))
        assert (scanner.done, scanner.failed) == (done, not done)


def test_deep_nesting_is_read_without_paths():
    scanner, marks = scan(["[" * 50_000 + "]" * 50_000])
    assert scanner.done
    assert max(len(node.path or ()) for _, node, _ in marks) == MAX_PATH_DEPTH
