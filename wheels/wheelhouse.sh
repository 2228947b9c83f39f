#!/usr/bin/env bash
# Usage: wheels/wheelhouse.sh aarch64|x86_64 [PYTHON_VERSION...]
# Fills dist/wheelhouse-ARCHITECTURE with all that a device needs to install the SDK and the server
# with no network and no compiler. The versions are those of the devices' Pythons; the default is 3.11.
source "$(dirname "$0")/common.sh"
arch=${1:-}
"$ROOT/wheels/build_llama.sh" "$arch"
"$ROOT/wheels/build.sh" "$arch"

house=$OUT/wheelhouse-$arch
wheel=$(echo "$OUT"/tokentrie-*manylinux*"_$arch.whl")
rm -rf "$house"
(($# > 1)) || set -- "$arch" 3.11
for version in "${@:2}"; do
    target_python "$arch" "$version"
    pip download -q "${TARGET[@]}" -d "$house" "${wheel}[server]" "$WORK/llama/$arch"/*.whl
done
echo "Copy $house to the device, then run there, in a virtual environment:"
echo "    pip install --no-index --find-links wheelhouse-$arch 'tokentrie[server]'"
