cmake_minimum_required(VERSION 3.20)
project(header LANGUAGES CXX)

find_package(warptune REQUIRED)

# The CUDA runtime is only for this example's own buffers. libruntime needs no CUDA library at link time.
set(CUDA_ROOT "/usr/local/cuda" CACHE PATH "The CUDA Toolkit")
find_library(CUDART NAMES cudart libcudart.so.13 libcudart.so.12 HINTS "${CUDA_ROOT}" PATH_SUFFIXES lib64 lib REQUIRED)

add_executable(header main.cpp)
target_compile_features(header PRIVATE cxx_std_17)
target_include_directories(header SYSTEM PRIVATE "${CUDA_ROOT}/include")
target_link_libraries(header PRIVATE warptune::runtime "${CUDART}")
