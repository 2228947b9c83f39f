# Keeps pip from compiling the parts of llama-cpp-python that tokentrie never loads:
#     CMAKE_TOOLCHAIN_FILE=$PWD/lean.cmake pip install .
# A -D option would not do, since that package forces the first of these on in CMake's cache.
set(LLAMA_BUILD_COMMON OFF) # what llama.cpp's own programs share
set(LLAVA_BUILD OFF) # images and sound
