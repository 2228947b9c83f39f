"""Which kernels setup.py builds for platforms that cannot be built here."""

import runpy
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

SETUP = Path(__file__).parents[1] / "setup.py"
X86, ARM = {"avx2", "avxvnni", "avx512"}, {"neon", "dotprod", "i8mm"}


@pytest.fixture
def matmuls(monkeypatch, tmp_path):
    def extension(name, sources):
        return SimpleNamespace(name=name, sources=[Path(sources[0]).stem + ".c"])

    def planned(platform):
        found = {}
        tools = SimpleNamespace(Extension=extension, setup=found.update)
        cython = SimpleNamespace(cythonize=lambda module, **_: [module])
        monkeypatch.setitem(sys.modules, "setuptools", tools)
        monkeypatch.setitem(sys.modules, "Cython.Build", cython)
        monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
        monkeypatch.delenv("ARCHFLAGS", raising=False)
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(SETUP), run_name="__main__")
        modules = [each for each in found["ext_modules"] if "._matmul_" in each.name]
        return {each.name.rpartition("_")[2]: each for each in modules}

    return planned


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("macosx-11.0-arm64", ARM),
        ("macosx-10.13-x86_64", X86),
        ("macosx-10.13-universal2", X86 | ARM),
        ("android-24-arm64_v8a", ARM),
        ("linux-riscv64", set()),
    ],
)
def test_a_platform_gets_the_kernels_of_its_processors(matmuls, platform, expected):
    assert matmuls(platform).keys() == expected


def test_each_half_of_a_universal_build_sees_only_its_own_code_and_flags(matmuls):
    for name, module in matmuls("macosx-10.13-universal2").items():
        half, macro = ("x86_64", "__x86_64__") if name in X86 else ("arm64", "__aarch64__")
        assert Path(module.sources[0]).read_text().startswith(f"#ifdef {macro}\n")
        flags = module.extra_compile_args
        before = {flags[index - 1] for index, flag in enumerate(flags) if flag.startswith("-m")}
        assert before == (set() if name == "neon" else {f"-Xarch_{half}"})
