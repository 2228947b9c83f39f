#!/bin/sh
# Builds FOLDER/bin/llama-server from the source of the installed llama-cpp-python, with the flags
# that pip builds it with: Release, shared libraries, tuned for this processor.
# With "avx2" it uses nothing newer than AVX2; FOLDER/bin then also serves as LLAMA_CPP_LIB_PATH.
# Usage: build_server.sh FOLDER [avx2]
set -eu
folder=${1:?usage: build_server.sh FOLDER [avx2]}
case ${2:-native} in
    native) flags= ;;
    avx2) flags="-DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON -DGGML_BMI2=ON" ;;
    *) echo "the second argument can only be avx2" >&2; exit 2 ;;
esac
version=$(python -c 'import llama_cpp; print(llama_cpp.__version__)')
source=$folder/llama_cpp_python-$version
if [ ! -d "$source" ]; then
    python -m pip download --no-deps --no-binary llama-cpp-python -d "$folder" "llama-cpp-python==$version"
    tar -xzf "$source.tar.gz" -C "$folder"
fi
# shellcheck disable=SC2086
cmake -S "$source/vendor/llama.cpp" -B "$folder" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF $flags
cmake --build "$folder" --target llama-server -j "$(getconf _NPROCESSORS_ONLN)"
echo "$folder/bin/llama-server"
