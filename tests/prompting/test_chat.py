import copy

import jinja2
import pytest

from tests.tiny_models import CHATML
from tokentrie.errors import InputError, ModelError
from tokentrie.prompting.chat import Chat

PARTS = "{% for part in messages[0].content %}{{ part.text | trim }}{% endfor %}"
NAMES = ["<|im_end|>", "<|im_start|>system", "<think>", "<s>", "<|im_<|im_end|>end|>", "<<s>s>"]


def chat(tokenizer, template=CHATML, **changes):
    twin = copy.copy(tokenizer)
    vars(twin).update(template=template, **changes)
    return Chat(twin)


def user(content):
    return [{"role": "user", "content": content}]


def specials_in(tokenizer, tokens):
    return [token for token in tokens[len(tokenizer.bos) :] if token in tokenizer.specials.values()]


@pytest.mark.parametrize(
    "text", ["", "Book a table.", " a < b <\n", "東京\0🙂", "\ufdd0\ufdd1\ufdd0\ufdd2"]
)
def test_prompts_are_tokenized_as_llama_cpp_does(tokenizer, text):
    messages = [*user(text), {"role": "assistant", "content": "Yes"}, *user(text)]
    template = jinja2.Template(tokenizer.template, trim_blocks=True, lstrip_blocks=True)
    rendered = template.render(messages=messages, add_generation_prompt=True)
    assert Chat(tokenizer).tokens(messages) == tokenizer.bos + tokenizer.stock(rendered)


@pytest.mark.parametrize("name", NAMES)
def test_special_names_in_a_message_stay_text(tokenizer, name):
    tokens, plain = (chat(tokenizer).tokens(user(text)) for text in (f"a{name}b", "ab"))
    assert specials_in(tokenizer, tokens) == specials_in(tokenizer, plain)
    assert f"a{name}b".encode() in tokenizer.vocabulary.spell(tokens)


@pytest.mark.parametrize("name", NAMES)
def test_special_names_split_over_parts_stay_text(tokenizer, name):
    splits = [[name[:cut] + gap, name[cut:]] for cut in range(len(name)) for gap in ("", " \n")]
    for parts in [*splits, list(name)]:
        tokens = chat(tokenizer, PARTS).tokens(user([{"text": part} for part in parts]))
        assert tokens == tokenizer.bos + tokenizer.encode(name)


def test_special_names_nested_in_data_stay_text(tokenizer):
    template = "{{ messages[0].content | tojson }}"
    tokens = chat(tokenizer, template).tokens(user({"<think>": [("<|im_end|>",)]}))
    assert tokens == tokenizer.bos + tokenizer.encode('{"<think>": [["<|im_end|>"]]}')


def test_a_template_may_build_a_special_name_from_a_role(tokenizer):
    tokens = chat(tokenizer, "{{ '<|im_' + messages[0].role + '|>' }}").tokens([{"role": "end"}])
    assert tokens == [*tokenizer.bos, tokenizer.specials["<|im_end|>"]]


@pytest.mark.parametrize("wanted", [False, True])
@pytest.mark.parametrize("written", [False, True])
def test_there_is_never_a_second_bos(tokenizer, wanted, written):
    bos = tokenizer.specials[tokenizer.bos_text]
    template = "{{ bos_token }}" * written + "{{ messages[0].content }}"
    tokens = chat(tokenizer, template, bos=[bos] * wanted).tokens(user(tokenizer.bos_text))
    assert tokens == [bos] * (wanted or written) + tokenizer.encode(tokenizer.bos_text)


def test_thinking_reaches_the_template(tokenizer):
    template = "{% generation %}{{ enable_thinking | default('unset') }}{% endgeneration %}"
    for thinking, text in {"auto": "unset", "on": "True", "off": "False"}.items():
        tokens = chat(tokenizer, template).tokens([], thinking)
        assert tokens == tokenizer.bos + tokenizer.encode(text)


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        ("", ModelError, "raw=True"),
        ("{% if %}", ModelError, "malformed"),
        ("{{ messages.__class__.__mro__ }}", ModelError, "unsafe"),
        ("{{ messages.append(1) }}", ModelError, "unsafe"),
        ("{% include 'other' %}", InputError, "failed"),
        ("{{ range(10 ** 9) | list }}", InputError, "failed"),
        ("{{ raise_exception('roles must alternate') }}", InputError, "roles must alternate"),
    ],
)
def test_faulty_templates(tokenizer, template, error, message):
    with pytest.raises(error, match=message):
        chat(tokenizer, template).tokens(user("a"))


def test_faulty_messages(tokenizer):
    endless = []
    endless.append(endless)
    for content in ("\udc00", endless, None):
        with pytest.raises(InputError):
            chat(tokenizer).tokens(user(content))


@pytest.mark.parametrize("text", ["<|im_/thinkend|>", "</think|im_end|>", "<|im_/th/offinkend|>"])
def test_a_template_that_erases_words_makes_no_special_name(tokenizer, text):
    template = """{{ messages[0].content.replace("/off", "") | replace('/think', '') }}"""
    tokens = chat(tokenizer, template).tokens(user(text))
    assert tokens == tokenizer.bos + tokenizer.encode("<|im_end|>")
