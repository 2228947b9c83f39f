#!/usr/bin/env bash
# Usage: wheels/test_emulated.sh [CPU...]
# Runs the compiled modules' tests under qemu, on the wheels that wheels/build.sh left in dist/.
# cortex-a53 is plain ARMv8.0, cortex-a76 is the Raspberry Pi 5's core, and Nehalem has no AVX.
# max is the only ARM core with i8mm in qemu 7, and runs only the tests that it adds.
source "$(dirname "$0")/common.sh"
(($#)) || set -- cortex-a53 cortex-a76 max Nehalem

for cpu; do
    emulate "$cpu"
    folder=$WORK/emulated-$cpu
    copy_source "$folder" && rm -r "$folder/tokentrie"
    wheel=$(compgen -G "$OUT/tokentrie-*manylinux*_$ARCH.whl") ||
        fail "run wheels/build.sh $ARCH first"
    target_python "$ARCH" 3.11
    pip install -q "${TARGET[@]}" --target "$folder/site" filelock numpy platformdirs pytest tqdm
    pip install -q "${TARGET[@]}" --target "$folder/site" --upgrade --no-deps "$wheel"
    echo "== $cpu"
    [[ $cpu == max ]] && only="i8mm or test_processor" || only=""
    (cd "$folder" && PYTHONPATH=site "${PYTHON[@]}" -m pytest -rs -k "$only" tests/compiled)
done
