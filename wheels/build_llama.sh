#!/usr/bin/env bash
# Usage: wheels/build_llama.sh x86_64|aarch64
# Builds a llama-cpp-python wheel that runs on every processor of that architecture. Only
# libggml-cpu depends on the processor, so the wheel has it twice: plain, and for newer cores.
source "$(dirname "$0")/common.sh"
arch=${1:-}
need_compilers "$arch"

case $arch in
    aarch64) # tokentrie/runtime/library.py loads this one where it can run
        plain=(-DGGML_CPU_ARM_ARCH=armv8-a)
        fast=(-DGGML_CPU_ARM_ARCH=armv8.2-a+dotprod+fp16)
        fast_folder=dotprod
        ;;
    x86_64) # glibc itself looks in this folder first on processors with AVX2
        plain=(-DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}"=OFF")
        fast=(-DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}"=ON")
        fast_folder=glibc-hwcaps/x86-64-v3
        ;;
esac

mkdir -p "$WORK/llama" && cd "$WORK/llama"
requirement=$(grep -om1 'llama-cpp-python>=[^"]*' "$ROOT/pyproject.toml")
version=${requirement#*>=}
version=${version%%,*}
name=llama_cpp_python-$version
if [[ ! -d $name ]]; then
    pip download -q --no-deps --no-binary llama-cpp-python "llama-cpp-python==$version"
    tar xf "$name.tar.gz"
fi

# compile FOLDER TARGET CMAKE_OPTION...
compile() {
    # OpenMP is off because a small system may lack libgomp.
    cmake -S "$name/vendor/llama.cpp" -B "$1" -G Ninja --log-level=ERROR "${@:3}" \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$arch" \
        -DCMAKE_C_COMPILER="$arch-linux-gnu-gcc" -DCMAKE_CXX_COMPILER="$arch-linux-gnu-g++" \
        -DBUILD_SHARED_LIBS=ON -DCMAKE_PLATFORM_NO_VERSIONED_SONAME=ON \
        -DGGML_{NATIVE,OPENMP}=OFF -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF
    cmake --build "$1" --target "$2"
}
compile "$version-$arch-plain" llama "${plain[@]}"
compile "$version-$arch-fast" ggml-cpu "${fast[@]}"

rm -rf "$arch" && mkdir "$arch"
pip wheel -q --no-deps -C wheel.cmake=false -C wheel.platlib=true -w "$arch" "./$name"
wheel unpack -d "$arch" "$arch"/*.whl && rm "$arch"/*.whl
lib=$arch/$name/llama_cpp/lib
install -Dt "$lib" "$version-$arch-plain"/bin/lib*.so
install -Dt "$lib/$fast_folder" "$version-$arch-fast/bin/libggml-cpu.so"
install -D "$name/vendor/llama.cpp/LICENSE" "$arch/$name/$name.dist-info/licenses/llama.cpp/LICENSE"
for file in "$lib"/*.so "$lib/$fast_folder"/*.so; do
    patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$lib")" "$file"
done
wheel pack -d "$arch" "$arch/$name"
wheel tags --remove --python-tag py3 --abi-tag none --platform-tag "linux_$arch" "$arch"/*.whl
cp "$arch"/*.whl "$OUT"
