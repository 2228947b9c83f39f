"""No character of a prompt is lost on its way to the model."""

import json

import pytest

from tests.sdk.support import STRING, record
from tests.server.conftest import CHAT, running
from tokentrie.decode.query import Query

MISSING = "\x04\x06\x13\x14\x16\x1d\U00040000"  # from SmolLM2's vocabulary


@pytest.fixture
def seen(sdk, monkeypatch):
    """The text of each query that reaches the model."""
    texts, spell = [], sdk._session.tokenizer.vocabulary.spell

    def spy(tokens, *rest):
        texts.append(spell(tokens).decode(errors="replace"))
        return Query(tokens, *rest)

    monkeypatch.setattr("tokentrie.decode.loop.Query", spy)
    return texts


@pytest.mark.parametrize("character", MISSING[-2:])
@pytest.mark.parametrize(
    "request_for",
    [
        lambda text: {"prompt": text},
        lambda text: {"prompt": [{"role": "system", "content": text}]},
        lambda text: {"prompt": text, "raw": True},
        lambda text: {"prompt": "Go on.", "prefill": text},
        lambda text: {"prompt": "Go on.", "prefill": text + "=", "lazy": "=", "regex": "=[0-9]"},
    ],
    ids=["string", "messages", "raw", "prefill", "lazy prefill"],
)
def test_a_character_without_a_token_is_shown_as_its_escape(sdk, seen, character, request_for):
    request = request_for(f"0109{character}17{character}0")
    result = sdk.generate(**request, max_tokens=1)
    escape = json.dumps(character).strip('"')
    assert f"0109{escape}17{escape}0" in seen[0]
    assert (result.prose + result.text).startswith(request.get("prefill", ""))


def test_a_prefill_may_end_in_one(sdk, seen):
    options = {"schema": record(a=STRING), "max_tokens": 4, "on_limit": "close"}
    result = sdk.generate("Go on.", prefill='{"a": "x\U00040000', **options)
    assert result.value["a"].startswith("x\U00040000")
    assert seen[0].endswith(r'"x\ud8c0\udc00')


def test_every_character_is_spelled_or_escaped(sdk, load, tiny_path):
    characters = [*map(chr, range(0x300)), "\u2581", "🙂", *map(chr, range(0xFFFF, 0x110000, 9973))]
    for each, expected in ((sdk, MISSING[:6]), (load(tiny_path(tokenizer="spm")), "\u2581")):
        spell, escaped = each._session.tokenizer.vocabulary.spell, ""
        for character in characters:
            if (shown := spell(each.tokenize(character)).decode()) != character:
                assert json.loads(f'"{shown}"') == character
                escaped += character * (character < "\U00010000")
        assert escaped == expected


@pytest.mark.parametrize(
    ("texts", "joined"), [(["one", "two"], "one\ntwo"), (["", "one", "", "two"], "one\n\ntwo")]
)
def test_text_parts_are_joined_as_llama_server_does(sdk, seen, texts, joined):
    messages = [{"role": "user", "content": [{"type": "text", "text": text} for text in texts]}]
    sdk.generate(messages, max_tokens=1)
    with running(sdk) as http:
        http.post(CHAT, json={"messages": messages, "max_tokens": 1}).raise_for_status()
    assert len(seen) >= 2
    assert all(f"user\n{joined}\n" in text for text in seen)
