#!/usr/bin/env bash
# Usage: wheels/build.sh [x86_64] [aarch64]
# Builds tokentrie's manylinux abi3 wheels into dist/, without Docker. The default is both.
source "$(dirname "$0")/common.sh"
(($#)) || set -- x86_64 aarch64

for arch; do
    need_compilers "$arch"
    folder=$WORK/source-$arch
    copy_source "$folder"
    settings=("CC=$arch-linux-gnu-gcc" "LDSHARED=$arch-linux-gnu-gcc -shared -s")
    if [[ $arch == aarch64 ]]; then
        fetch_sysroot
        settings+=(_PYTHON_HOST_PLATFORM=linux-aarch64
            "CPPFLAGS=-I$SYSROOT/usr/include/python3.11 -idirafter $SYSROOT/usr/include")
    fi
    env "${settings[@]}" pip wheel -q --no-deps -w "$folder/plain" "$folder"
    auditwheel repair -w "$folder/repaired" "$folder"/plain/*.whl
    abi3audit --strict --summary "$folder"/repaired/*.whl
    rm -f "$OUT"/tokentrie-*manylinux*"_$arch.whl"
    cp -v "$folder"/repaired/*.whl "$OUT"
done
