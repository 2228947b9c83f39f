"""Estimates the cycles that our ARM matmul and llama.cpp's take, without an ARM processor.

qemu runs one matmul of each and lists the instructions that ran, and llvm-mca puts that list
through its model of a core. The model knows no memory, cache or mispredicted branch, so the result
is an estimate of arithmetic alone and never a timing. Neither side's rounding of inputs counts.

    wheels/wheelhouse.sh aarch64 && wheels/generate_emulated.sh MODEL.gguf cortex-a76
    python benchmarks/arm_cycles.py build/wheels/arm64 build/wheels/device-cortex-a76 dotprod

It needs Debian's qemu-user and llvm-19. For i8mm, LLAMA_CPP_LIB_PATH must name a llama.cpp that was
built with it.
"""

import argparse
import ctypes
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TYPES = {"Q8_0": 8, "Q4_0": 2, "Q5_0": 6, "Q4_K": 12, "Q5_K": 13, "Q6_K": 14}
TYPES |= {"IQ4_NL": 20, "IQ4_XS": 23}
ROWS, WIDTH, SIZES = 32, 1024, (1, 10)
CORES = {  # for qemu, and llvm-mca's model
    "neon": ("cortex-a72", "cortex-a72"),
    "dotprod": ("cortex-a76", "neoverse-n1"),  # the Cortex-A76's design, and a better model of it
    "i8mm": ("max,sve=off", "neoverse-n2"),
}
FEATURES = "+dotprod,+i8mm,+fullfp16,+lse,+rdm"
MARKER = "ggml_cpu_has_vsx"  # besides us, only the report of features at import calls it
BRANCH = re.compile(r"(b|bl|br|blr|ret|b\.\w+|cbn?z|tbn?z)(\s|$)")


def emulated(instruction_set, types):
    """Runs each pass between two markers, and prints where the code lies."""
    from tokentrie.kernels.dispatch import kernel_address
    from tokentrie.runtime import ggml
    from tokentrie.runtime.kernel_choice import KernelChoice, op_numbers
    from tokentrie.runtime.samples import Matrices, Samples

    choice = KernelChoice(instruction_set, op_numbers(), matmul=True)
    table = (ctypes.c_uint64 * 4).from_address(kernel_address("matmul", instruction_set))
    mark = ctypes.CFUNCTYPE(ctypes.c_int)(ggml.address(MARKER))
    libraries = {}
    for line in Path("/proc/self/maps").read_text().splitlines():
        if found := re.fullmatch(r"(\w+)-(\w+) .* (/.*(libggml-cpu|_matmul_).*)", line):
            libraries.setdefault(found[3], [int(found[1], 16), 0])[1] = int(found[2], 16)
    print(json.dumps({"libraries": libraries, "marker": ggml.address(MARKER), "run": table[3]}))
    for kind in map(TYPES.get, types):
        size = ROWS * ggml.call("ggml_row_size", kind, WIDTH)
        with Samples(choice, 1) as samples:
            for pair in samples.matmul([Matrices(kind, WIDTH, ROWS, size)], SIZES).values():
                for side in pair:
                    mark()
                    side.run(1)
                    mark()


def disassemble(libraries):
    """Each address's instruction and function, and where it may branch to."""
    code = {}
    for path, (base, _) in libraries.items():
        command = ["llvm-objdump-19", "-d", "--no-show-raw-insn", f"--mattr={FEATURES}", path]
        for line in subprocess.check_output(command, text=True).splitlines():
            if label := re.fullmatch(r"\w+ <(.*)>:", line):
                function = label[1]
            elif found := re.match(r" +(\w+):\s+([^</]*)", line):
                text = found[2].strip()
                target = BRANCH.match(text) and re.search(r"0x\w+$", text)
                code[base + int(found[1], 16)] = (
                    text,
                    function,
                    target and base + int(target[0], 16),
                )
    return code


def block(code, start, following):
    """The instructions of one of qemu's blocks. It ends at a branch, or sooner."""
    end = next(at for at in itertools.count(start, 4) if BRANCH.match(code[at][0]))
    if start < following <= end and code[end][2] != following:
        end, last = following, []
    else:
        last = ["b ."]  # llvm-mca would charge 100 cycles for a call
    texts = (code[address][0] for address in range(start, end, 4))
    return [re.sub(r"^adrp?\s+(\w+),.*", r"mov \1, #0", text) for text in texts] + last


def trace(arguments):
    """The instructions of each pass, from where its inputs have been rounded."""

    def emulate(*options):
        qemu = ["qemu-aarch64", "-cpu", CORES[arguments.instruction_set][0], *options]
        python = ["-L", arguments.sysroot, f"{arguments.sysroot}/usr/bin/python3.11", "-S"]
        settings = {
            "PYTHONPATH": arguments.site,
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
        }
        environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
        command = [*qemu, *python, "-B", __file__, *sys.argv[1:], "--emulated"]
        return json.loads(subprocess.check_output(command, env=environment | settings))

    places = emulate()
    ranges = ",".join(f"{start:#x}..{stop:#x}" for start, stop in places["libraries"].values())
    with tempfile.NamedTemporaryFile("r") as log:
        if emulate("-d", "exec,nochain", "-dfilter", ranges, "-D", log.name) != places:
            sys.exit("the libraries moved between two runs")
        starts = [int(line.split("/")[1], 16) for line in log if line.startswith("Trace")]
    code = disassemble(places["libraries"])
    marks = [index for index, start in enumerate(starts) if start == places["marker"]]
    for first, stop in zip(marks[1::2], marks[2::2], strict=True):
        lines = []
        for start, following in itertools.pairwise(starts[first : stop + 1]):
            if start == places["run"] or code[start][1].startswith(("quantize", "ggml_quantize")):
                lines.clear()
            lines += block(code, start, following)
        yield "\n".join(lines)


def cycles(instructions, core):
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-mattr={FEATURES}"]
    command += ["-iterations=1", "-all-views=false", "-summary-view"]
    command += ["-skip-unsupported-instructions=lack-sched"]  # a few atomics
    report = subprocess.check_output(
        command, input=instructions, text=True, stderr=subprocess.DEVNULL
    )
    return int(re.search(r"Total Cycles: +(\d+)", report)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sysroot", help="holds an aarch64 Python 3.11")
    parser.add_argument("site", help="holds tokentrie and its requirements for aarch64")
    parser.add_argument("instruction_set", choices=CORES)
    parser.add_argument("--cores", nargs="+", help="llvm-mca's names for them")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--emulated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.emulated:
        emulated(arguments.instruction_set, arguments.types)
        return
    passes = list(trace(arguments))
    for core in arguments.cores or CORES[arguments.instruction_set][1:]:
        print(f"\n{core}: multiply-adds a cycle by tokens, llama.cpp's -> ours (estimates)")
        counts = map(cycles, passes, itertools.repeat(core))
        for name in arguments.types:
            cells = []
            for size in SIZES:
                stock, ours = (ROWS * WIDTH * size / next(counts) for _ in range(2))
                cells.append(f"{size:>2}: {stock:4.1f} -> {ours:4.1f} ({ours / stock:.2f}x)")
            print(f"{name:<7}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
