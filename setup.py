"""Builds the Cython modules against the limited API, and each kernel once per instruction set."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sys.platform == "win32"
CHECKED = os.environ.get("TOKENTRIE_CHECKED") == "1"  # bounds checks on, for sanitizer runs

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mprfchw"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mavx512vnni"]
FLAGS = {
    "portable": [],
    "neon": [],
    "dotprod": ["-march=armv8.2-a+dotprod"],
    "i8mm": ["-march=armv8.2-a+dotprod+i8mm"],
    "avx2": ["/arch:AVX2"] if MSVC else AVX2,
    "avxvnni": ["/arch:AVX2"] if MSVC else [*AVX2, "-mavxvnni"],
    "avx512": ["/arch:AVX512"] if MSVC else AVX512,
}
X86 = ["avx2", "avxvnni", "avx512"]
ARM = ["neon", "dotprod", "i8mm"]
KERNELS = {  # the source of each for each instruction set
    "logits": dict.fromkeys(["portable", "neon", *X86], "logits"),
    "attention": dict.fromkeys(["neon", *X86], "attention"),
    "encoder": dict.fromkeys(["portable", "neon", "dotprod", *X86], "encoder"),
    "matmul": {"avx2": "matmul_avx2", "avxvnni": "matmul_vnni", "avx512": "matmul_vnni"}
    | dict.fromkeys(ARM, "matmul_neon"),
}
# Apple's compiler may be told its processors. The platform follows _PYTHON_HOST_PLATFORM.
TARGET = (sys.platform == "darwin" and os.environ.get("ARCHFLAGS")) or sysconfig.get_platform()
FOR_X86 = any(name in TARGET for name in ("x86_64", "amd64", "universal2"))
FOR_ARM = any(name in TARGET for name in ("aarch64", "arm64", "universal2"))


def instruction_sets():
    return ["portable", *X86 * FOR_X86, *ARM * (FOR_ARM and not MSVC)]  # NEON needs GCC's builtins


def for_one_half(module, instruction_set):
    """A universal build compiles each source for both processors. The other half stays empty."""
    on_x86 = instruction_set in X86
    source = Path(module.sources[0])
    wrapper = source.with_suffix(".half.c")
    macro = "__x86_64__" if on_x86 else "__aarch64__"
    wrapper.write_text(f'#ifdef {macro}\n#include "{source.name}"\n#endif\n')
    module.sources = [wrapper.as_posix()]
    only = "-Xarch_x86_64" if on_x86 else "-Xarch_arm64"
    return [word for flag in FLAGS[instruction_set] for word in (only, flag)]


def extension(name, source, instruction_set=None):
    directives = {
        "language_level": 3,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
    }
    folder = f"build/cython/{instruction_set or 'common'}{'-checked' if CHECKED else ''}"
    (module,) = cythonize(
        Extension(name, [source]), build_dir=folder, compiler_directives=directives, quiet=True
    )
    # Set only now: cythonize would carry one variant's settings over to the next of that source.
    module.py_limited_api = True
    module.define_macros = [("Py_LIMITED_API", "0x030B0000")]
    module.include_dirs = ["tokentrie/kernels", "tokentrie/eliza/include"]
    # Contraction would let the compiler round differently at different batch sizes.
    flags = ["-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
    flags += ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
    module.extra_compile_args = ["/O2", "/std:c11", "/experimental:c11atomics"] if MSVC else flags
    if instruction_set:
        module.define_macros.append((f"TT_{instruction_set.upper()}", "1"))
        if FOR_X86 and FOR_ARM and instruction_set != "portable":
            module.extra_compile_args += for_one_half(module, instruction_set)
        else:
            module.extra_compile_args += FLAGS[instruction_set]
        module.depends = [path.as_posix() for path in Path("tokentrie/kernels").glob("*.h")]
    return module


def extensions():
    for source in sorted(Path("tokentrie").rglob("_*.pyx")):
        yield extension(".".join(source.with_suffix("").parts), source.as_posix())
    for kernel, sources in KERNELS.items():
        for name in instruction_sets():
            if name in sources:
                source = f"tokentrie/kernels/{sources[name]}.pyx"
                yield extension(f"tokentrie.kernels._{kernel}_{name}", source, name)


setup(
    ext_modules=list(extensions()),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
