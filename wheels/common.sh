# Sourced by the other scripts. They run on Debian 12 x86-64, or on anything enough like it.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=${TOKENTRIE_WORK:-$ROOT/build/wheels}
OUT=${TOKENTRIE_OUT:-$ROOT/dist}
SYSROOT=$WORK/arm64
export PATH=$WORK/tools/bin:$PATH
mkdir -p "$WORK" "$OUT"

fail() {
    echo "$0: $*" >&2
    exit 1
}

# need PROGRAM PACKAGE...
need() {
    command -v "$1" >/dev/null || fail "$1 is missing: apt-get install ${*:2}"
}

# need_compilers ARCHITECTURE
need_compilers() {
    case $1 in
        x86_64) need x86_64-linux-gnu-g++ g++ ;;
        aarch64) need aarch64-linux-gnu-g++ g++-aarch64-linux-gnu ;;
        *) fail "the architecture must be x86_64 or aarch64, not '$1'" ;;
    esac
}

# copy_source FOLDER: builds start clean, and leave the checkout's own modules alone.
copy_source() {
    rm -rf "$1" && mkdir -p "$1"
    tar -C "$ROOT" -c --exclude='*.so' --exclude=__pycache__ \
        LICENSE MANIFEST.in README.md pyproject.toml setup.py tests tokentrie | tar -C "$1" -x
}

# Unpacks Debian's arm64 Python into SYSROOT, with apt state kept apart from the host's.
fetch_sysroot() {
    [[ -e $SYSROOT/ready ]] && return
    local state=$SYSROOT.apt package
    mkdir -p "$state"/{lists,archives}/partial && touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::Cache=$state" -o "Dir::State::Lists=$state/lists"
        -o "Dir::State::status=$state/status")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends \
        python3.11 libpython3.11-dev libstdc++6
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$SYSROOT"; done
    touch "$SYSROOT/ready"
}

# target_python ARCHITECTURE VERSION: sets TARGET to pip's options for glibc 2.36 there.
target_python() {
    TARGET=(--only-binary=:all: --python-version "$2" --platform={linux,manylinux2014}"_$1"
        --platform=manylinux_2_{17..36}"_$1")
}

# emulate CPU: sets ARCH, and PYTHON to a command that runs Python 3.11 on that qemu model.
emulate() {
    need qemu-aarch64 qemu-user
    unset OPENBLAS_CORETYPE # it would make numpy use instructions that only the host has
    if [[ $1 == cortex-* || $1 == neoverse-* || $1 == max ]]; then
        fetch_sysroot
        ARCH=aarch64 PYTHON=(qemu-aarch64 -cpu "${1/%max/max,sve=off,pauth=off}" -L "$SYSROOT"
            "$SYSROOT/usr/bin/python3.11" -S) # those two are slow to emulate
    else
        ARCH=x86_64 PYTHON=(qemu-x86_64 -cpu "$1" "$(command -v python3)" -S)
    fi
}

if [[ ! -e $WORK/tools/ready ]]; then
    python3 -m venv "$WORK/tools"
    pip install -q -U pip abi3audit auditwheel build cmake ninja patchelf wheel
    touch "$WORK/tools/ready"
fi
