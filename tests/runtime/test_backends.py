"""llama.cpp builds that have BLAS or a GPU, with stand-ins where this one has neither."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p

import pytest

from tests.kernels import expected
from tests.runtime.test_context import logits
from tokentrie.runtime import backends, ggml

GPU, ACCELERATOR = 1, 3
GET_TYPE, INIT_BACKEND = 3, 5  # words of struct ggml_backend_device


@pytest.fixture
def plug_in(monkeypatch):
    """Registers a copy of the CPU device under another type. Gives a list of its backends."""
    signatures = {
        "ggml_backend_register": (None, c_void_p),
        "ggml_backend_unload": (None, c_void_p),
    }
    monkeypatch.setattr(ggml, "_SIGNATURES", ggml._SIGNATURES | signatures)
    cpu, started, kept = backends.cpu(), [], []
    device = (c_void_p * 32).from_buffer_copy(ctypes.string_at(cpu, 32 * 8))
    original = ggml.call("ggml_backend_dev_backend_reg", cpu)
    registry = (c_void_p * 6).from_buffer_copy(ctypes.string_at(original, 6 * 8))
    device[list(device).index(original)] = ctypes.addressof(registry)

    def replace(table, word, function, *types):
        kept.append(ctypes.CFUNCTYPE(*types)(function))
        table[word] = ctypes.cast(kept[-1], c_void_p)

    def start(_, options):
        started.append(ggml.call("ggml_backend_dev_init", cpu, options))
        return started[-1]

    def register(kind):
        replace(device, GET_TYPE, lambda _: kind, c_int, c_void_p)
        replace(device, INIT_BACKEND, start, c_void_p, c_void_p, c_char_p)
        replace(registry, 3, lambda _: ctypes.addressof(device), c_void_p, c_void_p)  # get_device
        ggml.call("ggml_backend_register", registry)
        return started

    yield register
    ggml.call("ggml_backend_unload", registry)


@pytest.mark.parametrize("kind", [GPU, ACCELERATOR])
def test_a_model_on_the_cpu_keeps_our_kernels_and_nothing_else(plug_in, load, tiny_path, kind):
    alone, started = logits(load(tiny_path())), plug_in(kind)
    sdk = load(tiny_path(), n_gpu_layers=0)
    assert logits(sdk).tobytes() == alone.tobytes()
    assert sdk._session.engine.context.kernels == expected.kernels()
    assert bool(started) == (kind == ACCELERATOR and not expected.HAS_MATMUL)


def test_stock_keeps_blas_and_its_passes_cost_no_threads(plug_in, load, tiny_path):
    started, recorded = plug_in(ACCELERATOR), []
    load(tiny_path())  # which hides it from its own contexts alone
    before = len(started)
    sdk = load(tiny_path(), kernels=False)
    assert len(started) > before
    sdk._session.engine.context.governor.record = lambda *times: recorded.append(times)
    logits(sdk)
    assert len(recorded) == 4  # of five passes, one is long enough for BLAS
