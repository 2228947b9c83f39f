import ctypes
import json
import math
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tokentrie.eliza import TokenTreePayload, build_token_tree_descriptor
from tokentrie.eliza.trie_sampler import (
    C_SOURCE_DIRECTORY,
    TokenTrieLogitsProcessor,
    llama_sampler_init_token_trie,
)
from tokentrie.errors import InputError
from tokentrie.runtime.library import llama

PROMPT = 'Q: What is the capital of France?\nA: "'
CITIES = ["Rome", "Paris", "Ouagadougou"]


@pytest.fixture(scope="module")
def model(model_path):
    model = llama.Llama(str(model_path), n_ctx=128, n_threads=1, n_threads_batch=1, verbose=False)
    yield model
    model.close()


@pytest.fixture
def vocab(model):
    return llama.llama_model_get_vocab(model.model)


def tokenize(model, text):
    return model.tokenize(text.encode(), add_bos=False)


def cities(model, names=CITIES):
    tree = build_token_tree_descriptor("city", names, lambda name: tokenize(model, name))
    return TokenTreePayload([tree])


def numbered(*sequences, path="a"):
    return {"path": path, "leaves": [{"name": "n", "tokens": tokens} for tokens in sequences]}


def survivors(sampler, logits):
    """The logits that `apply` leaves, by token."""
    data = (llama.llama_token_data * len(logits))(*[(*item, 0) for item in logits.items()])
    array = llama.llama_token_data_array(data, len(logits), -1, False)
    llama.llama_sampler_apply(sampler, ctypes.byref(array))
    return {entry.id: entry.logit for entry in data if entry.logit > -math.inf}


def test_accept_clone_reset_and_free(model, vocab):
    (quote,), (quote_comma,), end = tokenize(model, '"'), tokenize(model, '",'), model.token_eos()
    logits = {700: 1, 500: 2, 600: 3, quote: 4, quote_comma: 5, end: 6, -1: 7, 10**9: 8}
    sampler = llama_sampler_init_token_trie(vocab, numbered([500], [500, 600], [700], [500]), 1)
    assert llama.llama_sampler_name(sampler) == b"token-trie"
    assert survivors(sampler, logits) == {500: 2, 700: 1}
    llama.llama_sampler_accept(sampler, 500)
    copy = llama.llama_sampler_clone(sampler)
    llama.llama_sampler_accept(sampler, 600)
    assert survivors(sampler, logits) == logits
    llama.llama_sampler_free(sampler)

    assert survivors(copy, logits) == {600: 3, quote: 4, quote_comma: 5, end: 6}
    for token in (quote, 500):
        llama.llama_sampler_accept(copy, token)
        assert survivors(copy, logits) == logits
    llama.llama_sampler_reset(copy)
    assert survivors(copy, logits) == {500: 2, 700: 1}
    llama.llama_sampler_free(copy)


def test_greedy_mode_leaves_one_token_and_outlives_the_cache(vocab):
    payload = [numbered(), numbered([9], path="first"), numbered([5], [6], [7], path="second")]
    first = llama_sampler_init_token_trie(vocab, payload)
    second = llama_sampler_init_token_trie(vocab, payload, path="second")
    for token in range(200):
        llama.llama_sampler_free(llama_sampler_init_token_trie(vocab, numbered([token])))
    logits = {5: 1, 6: 3, 7: 2, 8: 9, 9: 0}
    assert (survivors(first, logits), survivors(second, logits)) == ({9: 0}, {6: 3})
    llama.llama_sampler_free(first)
    llama.llama_sampler_free(second)


@pytest.mark.parametrize(
    ("payload", "mode"),
    [("{", 0), ("\ud800", 0), (numbered(), 0), (numbered([10**6]), 0), (numbered([1]), 2)],
)
def test_bad_input_raises(vocab, payload, mode):
    with pytest.raises(InputError):
        llama_sampler_init_token_trie(vocab, payload, mode)


@pytest.mark.parametrize("mode", [0, 1])
def test_in_a_chain_that_masks_before_top_k(model, vocab, mode):
    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    for sampler in (
        llama_sampler_init_token_trie(vocab, cities(model), mode),
        llama.llama_sampler_init_top_k(3),
        llama.llama_sampler_init_temp(100.0),
        llama.llama_sampler_init_dist(1),
    ):
        llama.llama_sampler_chain_add(chain, sampler)
    model.reset()
    model.eval(tokenize(model, PROMPT))
    drawn = set()
    for _ in range(30):
        llama.llama_sampler_reset(llama.llama_sampler_chain_get(chain, 0))
        drawn.add(llama.llama_sampler_sample(chain, model.ctx, -1))
    llama.llama_sampler_free(chain)
    assert drawn == {tokenize(model, city)[0] for city in (CITIES if mode else ["Paris"])}


def test_a_logits_processor_serves_several_completions(model):
    processor = TokenTrieLogitsProcessor(model, cities(model, ["Ouagadougou"]))
    for prompt in (PROMPT, PROMPT, "Hello"):
        reply = model(prompt, max_tokens=7, logits_processor=[processor], seed=1)
        assert reply["choices"][0]["text"].startswith("Ouagadougou")


@pytest.mark.skipif(
    not (shutil.which("cc") and sysconfig.get_config_var("Py_ENABLE_SHARED")),
    reason="needs a C compiler and a shared libpython",
)
def test_from_a_c_program(model, model_path, tmp_path):
    package = Path(llama.__file__).parent
    folders = [package / "lib", sysconfig.get_config_var("LIBDIR")]
    includes = [C_SOURCE_DIRECTORY, package.parent / "include", sysconfig.get_path("include")]
    command = [
        *("cc", "-pthread", "-o", tmp_path / "host", Path(__file__).with_name("sampler_host.c")),
        C_SOURCE_DIRECTORY / "token_trie_sampler.c",
        *(f"-I{folder}" for folder in includes),
        *(flag for folder in folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")),
        *("-lllama", f"-lpython{sysconfig.get_config_var('LDVERSION')}"),
    ]
    subprocess.run(command, check=True)
    path = os.pathsep.join([str(C_SOURCE_DIRECTORY.parents[1]), *sys.path])
    host = subprocess.run(
        [tmp_path / "host", model_path, PROMPT, json.dumps(cities(model).to_json())],
        env=os.environ | {"PYTHONPATH": path, "PYTHONHOME": sys.base_prefix},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert host.returncode == 0, host.stderr[-2000:]
    assert int(host.stdout) == tokenize(model, "Paris")[0]
    assert "the token tree has no leaves" in host.stderr
