import pytest

from tests.compiled.oracle import Oracle
from tests.compiled.vocabularies import automaton_of
from tests.runtime.tokenizers import open_tokenizer
from tests.tiny_models import write_tiny_model
from tokentrie.constraints.skeleton.spans import Span
from tokentrie.errors import InputError
from tokentrie.runtime.tokenizer import MAX_TEXT_CHARACTERS

TEXTS = ["", "table", " the  café\n\n", '{"name": "東京 🙂"}', "a\0b\x02\x1b\x7f", "\ufdd0\uffff"]
SPECIAL = ["<|im_end|>", "a<think></think>b", "<s><unk><|endoftext|>"]


@pytest.mark.parametrize("text", TEXTS)
def test_plain_text_is_tokenized_as_llama_cpp_does(tokenizer, text):
    assert tokenizer.encode(text) == tokenizer.stock(text)


@pytest.mark.parametrize("text", TEXTS + SPECIAL)
def test_a_continuation_spells_its_text_in_ordinary_tokens(tokenizer, text):
    tokens = tokenizer.continuation(text)
    assert tokenizer.vocabulary.spell(tokens) == text.encode()
    assert not set(tokenizer.specials.values()) & {*tokens, *tokenizer.encode(text)}


@pytest.mark.parametrize("unit", ["a", " ", "\n ", "1", "!", "東", "<think>"])
def test_very_long_runs(tokenizer, unit):
    text = unit * (30_000 // len(unit))
    assert tokenizer.vocabulary.spell(tokenizer.continuation(text)) == text.encode()


def test_bad_text_is_refused(tokenizer):
    with pytest.raises(InputError, match="lone surrogate"):
        tokenizer.encode("a\ud800")
    with pytest.raises(InputError, match="longer than"):
        tokenizer.encode("a" * (MAX_TEXT_CHARACTERS + 1))


@pytest.mark.parametrize("kind", ["bpe", "spm"])
def test_roles_of_tokens_survive_the_cache(tmp_path, kind):
    path = write_tiny_model(tmp_path / "tiny.gguf", tokenizer=kind)
    for _ in ("built", "loaded"):
        with open_tokenizer(path, tmp_path) as tokenizer:
            vocabulary, specials = tokenizer.vocabulary, tokenizer.specials
            assert vocabulary.spell(vocabulary.markers) == b"<think></think>"
            assert vocabulary.end_tokens == (specials["<|im_end|>"],)
            assert vocabulary.piece(specials["<|im_start|>"]) == b""
            assert tokenizer.bos == [specials["<s>"]] * (kind == "spm")
            assert vocabulary.spell(tokenizer.encode("table")) == b" " * (kind == "spm") + b"table"
            assert len(vocabulary.tokenize(b'{"name": "')) == 4
        assert len(list((tmp_path / "vocabularies").iterdir())) == 1


@pytest.mark.parametrize(
    "text", [b"", b'{"a": "re', b'{"a": "red", "b": ["\xe6', b'{"a": "re", "b": "']
)
def test_allowed_sets_equal_the_oracle(tokenizer, text):
    spans = [Span.literal('{"a": '), Span.enum(["red", "re", "reddish"]), Span.literal(', "b": ')]
    spans += [Span.json(), Span.literal("}")]
    state = automaton_of(spans, tokenizer.vocabulary).start().after_bytes(text)
    assert set(state.allowed()) == Oracle(spans).allowed(text, tokenizer.vocabulary)
