#!/usr/bin/env bash
# Usage: wheels/generate_emulated.sh MODEL.gguf [CPU...]
# Under qemu, installs what wheels/wheelhouse.sh assembled and answers a request with it.
source "$(dirname "$0")/common.sh"
[[ -f ${1:-} ]] || fail "the first argument must be a GGUF file"
model=$1
shift
(($#)) || set -- cortex-a53 cortex-a76
pip_folder=$(python3 -c 'import pip; print(pip.__path__[0])')

for cpu; do
    emulate "$cpu"
    house=$OUT/wheelhouse-$ARCH folder=$WORK/device-$cpu
    [[ -d $house ]] || fail "run wheels/wheelhouse.sh $ARCH first"
    rm -rf "$folder"
    echo "== $cpu"
    "${PYTHON[@]}" "$pip_folder" --isolated install -q --no-compile --target "$folder" \
        --root-user-action=ignore --no-index --find-links "$house" 'tokentrie[server]'
    PYTHONPATH=$folder "${PYTHON[@]}" -c 'import tokentrie.server'
    # Emulated times mean nothing, and it is our kernels that are to be checked.
    TOKENTRIE_RACE=0 PYTHONPATH=$folder "${PYTHON[@]}" "$ROOT/wheels/smoke.py" "$model"
done
