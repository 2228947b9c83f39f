"""What the processor can do, as it or the operating system tells."""

import ctypes
import sys
from typing import Final

from tokentrie.kernels import _cpuid

_AT_HWCAP: Final = 16
_AT_HWCAP2: Final = 26
_ARM: Final = {  # Linux's and Android's word and bit for each, and Apple's name
    "atomics": (_AT_HWCAP, 8, "FEAT_LSE"),
    "fp16": (_AT_HWCAP, 10, "FEAT_FP16"),
    "rdm": (_AT_HWCAP, 12, "FEAT_RDM"),
    "dotprod": (_AT_HWCAP, 20, "FEAT_DotProd"),
    "i8mm": (_AT_HWCAP2, 13, "FEAT_I8MM"),
}


def apple_setting(name: str) -> int:
    """One of the integers that `sysctl` lists. 0 if there is none, and on other systems."""
    value = ctypes.c_int32()
    if sys.platform in ("darwin", "ios"):
        size = ctypes.c_size_t(ctypes.sizeof(value))
        ctypes.CDLL(None).sysctlbyname(
            name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t()
        )
    return value.value


def _has(word: int, bit: int, apple_name: str) -> bool:
    if sys.platform in ("linux", "android"):
        return bool(ctypes.CDLL(None).getauxval(ctypes.c_ulong(word)) >> bit & 1)
    return bool(apple_setting(f"hw.optional.arm.{apple_name}"))


def features() -> set[str]:
    """Those that our kernels or llama.cpp's depend on."""
    if not _cpuid.IS_ARM:
        return _cpuid.x86_features()
    return {"neon", *(name for name, places in _ARM.items() if _has(*places))}
