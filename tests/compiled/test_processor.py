import ctypes
from types import SimpleNamespace

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__

from tests.compiled.kernel_tables import matmul, variants
from tests.compiled.weights import TYPES, random_weights
from tokentrie.kernels import _cpuid, processor

on_arm = pytest.mark.skipif(not _cpuid.IS_ARM, reason="needs an ARM processor")


@on_arm
def test_arm_has_the_loops_that_it_can_run():
    assert "neon" in variants("matmul")
    assert ("dotprod" in variants("matmul")) == __cpu_features__["ASIMDDP"]
    assert ("i8mm" in variants("matmul")) == ("i8mm" in processor.features())


@on_arm
@pytest.mark.parametrize("name", TYPES)
def test_all_of_arms_loops_give_the_same_bits(name):
    random = np.random.default_rng(0)
    packed, _ = random_weights(name, 32, 256, random)
    inputs = random.standard_normal((3, 256), np.float32)
    results = {
        matmul(each, TYPES[name][0], packed, inputs).tobytes() for each in variants("matmul")
    }
    assert len(results) == 1


def pretend(monkeypatch, platform, **functions):
    library = SimpleNamespace(**functions)
    monkeypatch.setattr(_cpuid, "IS_ARM", True)
    monkeypatch.setattr(processor, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)


@pytest.mark.parametrize("platform", ["linux", "android"])
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ({16: 0x887, 26: 0}, set()),  # Raspberry Pi 4
        ({16: 0x10119FFF, 26: 0}, {"dotprod"}),  # Raspberry Pi 5
        ({16: -1, 26: 1 << 13}, {"dotprod", "i8mm"}),
    ],
)
def test_features_on_linux_and_android(monkeypatch, platform, words, expected):
    pretend(monkeypatch, platform, getauxval=lambda word: words[word.value])
    assert processor.features() & {"neon", "dotprod", "i8mm"} == {"neon", *expected}


@pytest.mark.parametrize("platform", ["darwin", "ios"])
def test_features_on_apple_silicon(monkeypatch, platform):
    @ctypes.CFUNCTYPE(
        ctypes.c_int,
        ctypes.c_char_p,
        ctypes.POINTER(ctypes.c_int32),
        ctypes.c_void_p,
        ctypes.c_void_p,
        ctypes.c_size_t,
    )
    def sysctlbyname(name, value, *_):
        if name != b"hw.optional.arm.FEAT_DotProd":
            return -1
        value[0] = 1
        return 0

    pretend(monkeypatch, platform, sysctlbyname=sysctlbyname)
    assert processor.features() == {"neon", "dotprod"}
