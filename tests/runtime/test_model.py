import hashlib

import gguf
import pytest

from tests import tiny_models
from tests.tiny_models import HEAD_SIZE, KV_HEADS, LAYERS, SLIDING_WINDOW, write_tiny_model
from tokentrie.cache import DiskCache
from tokentrie.errors import ModelError
from tokentrie.runtime.model import Model


@pytest.fixture
def load(cache_dir):
    models = []

    def load(path, kernels=True):
        models.append(Model(path, DiskCache(cache_dir), n_gpu_layers=0, kernels=kernels))
        return models[-1]

    yield load
    for model in models:
        model.close()


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_facts_about_each_architecture(load, tmp_path, architecture):
    model = load(write_tiny_model(tmp_path / "tiny.gguf", architecture, context_length=777))
    assert model.trained_context == 777
    assert model.rolls_back == (architecture not in ("mamba", "lfm2"))
    assert model.window == (SLIDING_WINDOW if architecture == "gemma3" else 0)
    attending = {"mamba": 0, "lfm2": 1}.get(architecture, LAYERS)
    assert model.cache_bytes_per_token == max(1, 2 * 2 * HEAD_SIZE * KV_HEADS * attending)


@pytest.mark.parametrize(
    ("key", "value"),
    [("full_attention_interval", 3), ("attention.recurrent_layers", [True, True, False])],
)
def test_other_ways_to_mark_recurrent_layers(load, tmp_path, monkeypatch, key, value):
    """These keys are Qwen 3.5's. llama.cpp ignores them in LFM2, so the file loads."""

    def add_heads(writer, _):
        writer.add_array("lfm2.attention.head_count_kv", [0, KV_HEADS, KV_HEADS])
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"lfm2.{key}", value)

    monkeypatch.setattr(tiny_models, "LAYERS", 3)
    monkeypatch.setattr(gguf.GGUFWriter, "add_head_count_kv", add_heads)
    model = load(write_tiny_model(tmp_path / "tiny.gguf", "lfm2"))
    assert model.cache_bytes_per_token == 2 * 2 * HEAD_SIZE * KV_HEADS


def test_the_digest_follows_the_content(load, tmp_path):
    for seed in (0, 1):
        path = write_tiny_model(tmp_path / "new.gguf", seed=seed).replace(tmp_path / "tiny.gguf")
        assert load(path).content_digest() == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_the_digest_is_never_that_of_a_later_file(load, tmp_path, fate):
    path, later = (write_tiny_model(tmp_path / f"{seed}.gguf", seed=seed) for seed in (0, 1))
    model, other = load(path), load(later).content_digest()
    later.replace(path) if fate == "replaced" else path.unlink()
    assert model.content_digest() != other


def test_kernels_that_would_not_help_are_off(load, tmp_path):
    path = write_tiny_model(tmp_path / "tiny.gguf", matrix_type="F16")
    assert not load(path).kernels.matmul
    assert load(path, kernels=False).kernels.hook(1) is None


def test_missing_and_truncated_files(load, tmp_path):
    whole, path = write_tiny_model(tmp_path / "whole.gguf"), tmp_path / "cut.gguf"
    with pytest.raises(ModelError, match=r"cannot read .*cut\.gguf"):
        load(path)
    for size in (0, 3, 24, 500, 9000, 100_000, -1):
        path.write_bytes(whole.read_bytes()[:size])
        with pytest.raises(ModelError, match=r"cut\.gguf is not a whole GGUF"):
            load(path)
    assert load(whole).vocabulary_size > 256


def test_files_that_are_not_models(load, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Not found</html>" * 10)
    writer = gguf.GGUFWriter(tmp_path / "bare.gguf", "llama")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    for name in ("page.gguf", "bare.gguf"):
        with pytest.raises(ModelError, match="not a whole GGUF"):
            load(tmp_path / name)
    with pytest.raises(ModelError, match="cannot read"):
        load(tmp_path)


def test_an_embedding_model_is_refused(load, tmp_path, monkeypatch):
    monkeypatch.setattr(
        gguf.GGUFWriter, "add_name", lambda self, _: self.add_causal_attention(False)
    )
    with pytest.raises(ModelError, match="left-to-right"):
        load(write_tiny_model(tmp_path / "tiny.gguf"))
