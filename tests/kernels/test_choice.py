import ctypes

import pytest

from tests.compiled.kernel_tables import Attention, AttentionKernel, Matmul, MatmulKernel, variants
from tokentrie.cache import DiskCache
from tokentrie.errors import InputError
from tokentrie.kernels import _graph
from tokentrie.kernels.dispatch import instruction_sets, kernel_address
from tokentrie.runtime import kernel_choice
from tokentrie.runtime.kernel_choice import choose_kernels

BEST = instruction_sets()[0]
KERNELS = [kernel for kernel in ("matmul", "attention") if BEST in variants(kernel)]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TOKENTRIE_ISA", raising=False)
    return DiskCache(tmp_path)


@pytest.mark.parametrize("name", instruction_sets())
def test_every_kernel_that_exists_passes_the_self_test(cache, monkeypatch, name):
    monkeypatch.setenv("TOKENTRIE_ISA", name)
    choice = choose_kernels(cache)
    assert choice.instruction_set == name
    assert choice.attention == (name in variants("attention")), choice.reason
    assert choice.matmul == (name in variants("matmul")), choice.reason


def test_an_unknown_instruction_set_is_refused(cache, monkeypatch):
    monkeypatch.setenv("TOKENTRIE_ISA", "mmx")
    with pytest.raises(InputError, match="mmx"):
        choose_kernels(cache)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("fault", ["writes nothing", "drops part of the sum"])
def test_the_self_test_turns_off_a_wrong_kernel(cache, monkeypatch, kernel, fault):
    table = MatmulKernel if kernel == "matmul" else AttentionKernel
    right = table.from_address(kernel_address(kernel, BEST))

    def run(task, *rest):
        if fault == "writes nothing":
            return
        if kernel == "matmul":
            Matmul.from_address(task).width -= 256
        else:
            Attention.from_address(task).columns -= 32
        right.run(task, *rest)

    wrong = table.from_buffer_copy(right)
    wrong.run = type(right.run)(run)
    monkeypatch.setattr(
        kernel_choice,
        "kernel_address",
        lambda which, name: (
            ctypes.addressof(wrong) if which == kernel else kernel_address(which, name)
        ),
    )
    choice = choose_kernels(cache)
    assert [name for name in KERNELS if not getattr(choice, name)] == [kernel]
    assert f"{kernel}: it disagrees" in choice.reason


def test_an_untested_version_means_stock(cache, monkeypatch):
    monkeypatch.setattr(kernel_choice.llama, "__version__", "9.9.9")
    choice = choose_kernels(cache)
    assert choice.hook(1) is None
    assert "9.9.9" in choice.reason


@pytest.mark.parametrize("field", sorted(_graph.LAYOUT))
def test_a_changed_layout_means_stock(cache, monkeypatch, field):
    monkeypatch.setitem(_graph.LAYOUT, field, _graph.LAYOUT[field] + 8)
    choice = choose_kernels(cache)
    assert choice.hook(1) is None
    assert "lays out its graphs differently" in choice.reason


def test_the_verdict_is_cached_for_one_engine(cache, monkeypatch):
    first, examined = choose_kernels(cache), []
    monkeypatch.setattr(
        kernel_choice, "_examine", lambda name: examined.append(name) or ([0] * 3, {})
    )
    assert (choose_kernels(DiskCache(cache.root)), examined) == (first, [])
    monkeypatch.setattr(kernel_choice, "engine_identity", lambda: b"rebuilt")
    choose_kernels(cache)
    assert examined == [BEST]
