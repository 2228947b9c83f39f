"""Nothing that a request holds can be read from the cache folder."""

import contextlib
import json
from array import array

import pytest

from tests.server.conftest import CHAT, ask, running
from tokentrie import SDK, GenerationError, Skeleton, Span

MARK = "4111quokka1111"
CARD = {
    "type": "object",
    "properties": {"card": {"type": "string"}, "ok": {"type": "boolean"}},
    "required": ["card", "ok"],
}
PREFILL = f'{{"card": "{MARK}", '
TOOL = {"name": f"f{MARK}", "description": MARK, "parameters": {**CARD, "title": MARK}}
QUOTING = {"name": "f", "parameters": {"properties": {"a": {"type": "string", "x-quote": True}}}}


def requests(sdk):
    leaves = [{"name": name, "tokens": sdk.tokenize(name)} for name in (MARK, "no")]
    return [
        {"prefill": MARK, "stop": [MARK]},
        {"schema": CARD, "prefill": PREFILL},
        {"schema": {"type": "integer"}, "prefill": "41111111"},
        {"schema": {"type": "object"}, "prefill": f'{{"{MARK}": ['},
        {"schema": {"enum": [MARK, "no"], "description": MARK}},
        {"schema": {"type": "object", "properties": {MARK: {"const": MARK}}, "required": [MARK]}},
        {"schema": {"type": "string", "x-quote": True}, "examples": [(MARK, MARK)]},
        {"tools": [QUOTING], "tool_choice": "required"},
        {"choices": [MARK, "no"]},
        {"regex": f"{MARK}[a-z]"},
        {"grammar": f'root ::= "{MARK}" [a-z]'},
        {"grammar": "root ::= [a-z0-9]{20}", "prefill": MARK},
        {"skeleton": Skeleton([Span.literal(f'"{MARK}'), Span.string(MARK), Span.literal('"')])},
        {"token_tree": {"path": MARK, "leaves": leaves}},
        {"tools": [TOOL], "tool_choice": "required"},
    ]


def spellings(sdk):
    """As text and as token ids, in either direction and in the widths that arrays have."""
    texts = [MARK, MARK[4:10], "41111111"]
    runs = [list(text.encode()) for text in texts] + [sdk.tokenize(text) for text in texts]
    runs += [run[::-1] for run in runs]
    found = {array(kind, run).tobytes() for run in runs for kind in "Hiq"}
    found |= {bytes(run) for run in runs if max(run) < 256} | {MARK.encode().hex().encode()}
    return found | {json.dumps(run)[1:-1].encode() for run in runs}


def leaks(folder, forms):
    """The kinds of entry that hold a form, whole or as one field of an array of records."""
    kinds = set()
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = path.read_bytes()
        views = [path.name.encode(), data, *(data[start::16] for start in range(16))]
        words = array("i", data[: len(data) // 4 * 4])
        for start in range(4):  # a program's instructions, which count token ids from 256
            views.append(array("i", [max(word - 256, 0) for word in words[start::4]]).tobytes())
        if any(form in view for form in forms for view in views):
            kinds.add(path.parent.name)
    return kinds


def test_marked_text_in_every_input_stays_off_the_disk(tiny_path, tmp_path):
    messages = [{"role": role, "content": MARK} for role in ("system", "user")]
    with SDK(tiny_path(), threads=1, cache_dir=tmp_path) as sdk:
        forms = spellings(sdk)
        for options in requests(sdk):
            for prompt in (MARK, messages):
                with contextlib.suppress(GenerationError):  # the weights are random
                    list(sdk.stream(prompt, max_tokens=40, **options))
        assert sdk.compile(schema=CARD).accepts(PREFILL + '"ok": true}')
        sdk.generate_many([MARK, messages], choices=["a", MARK])
        sdk.rank(MARK, [MARK, "b"])
        sdk.warm(messages)
        with running(sdk) as http:
            continued = [*ask(MARK), {"role": "assistant", "content": MARK}]
            body = {"messages": continued, "continue_final_message": True, "user": MARK}
            assert http.post(CHAT, json={**body, "grammar": 'root ::= "!"'}).status_code == 200
    assert len(list(tmp_path.glob("constraints/*"))) > 10
    assert not leaks(tmp_path, forms)


@pytest.mark.parametrize("cause", ["prefixes", "constraints"])
def test_the_search_finds_what_is_stored(tiny_path, tmp_path, monkeypatch, cause):
    with SDK(tiny_path(), threads=1, cache_dir=tmp_path) as sdk:
        forms = spellings(sdk)
        if cause == "prefixes":
            assert sdk.warm([{"role": "system", "content": MARK}], persist=True)
        else:
            monkeypatch.setattr("tokentrie.constraints.cache.seal", lambda _, plain: plain)
            sdk.compile(choices=[MARK, "no"])
    assert leaks(tmp_path, forms) == {cause}
