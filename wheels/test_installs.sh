#!/usr/bin/env bash
# Usage: wheels/test_installs.sh MODEL.gguf [wheel] [sdist] [git]
# Installs the last commit each way, into a clean environment outside the checkout, and answers a
# request there. The wheel is the one that wheels/build.sh left in dist/.
source "$(dirname "$0")/common.sh"
[[ -f ${1:-} ]] || fail "the first argument must be a GGUF file"
model=$(realpath "$1")
shift
(($#)) || set -- wheel sdist git
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cd "$outside"

for way; do
    case $way in
        wheel)
            source=$(compgen -G "$OUT/tokentrie-*manylinux*_$(uname -m).whl") ||
                fail "run wheels/build.sh first"
            ;;
        sdist)
            git clone -q "$ROOT" clone
            python3 -m build -q --sdist -o . clone
            rm -rf clone
            source=$(echo "$outside"/tokentrie-*.tar.gz)
            ;;
        git) source=git+file://$ROOT ;;
        *) fail "the ways to install are wheel, sdist and git, not '$way'" ;;
    esac
    echo "== $source"
    python3 -m venv "$way"
    "$way/bin/pip" install -q "$source"
    "$way/bin/python" -I "$ROOT/wheels/smoke.py" "$model"
    "$way/bin/tokentrie" --help >/dev/null
done
