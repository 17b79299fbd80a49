# Only SQLite, zlib and the C++ runtime are linked dynamically, so that a build can be copied to a serving machine.
find_package(Threads REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(pegtl 3 REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)
find_file(WARPTUNE_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/share/nodejs/chart.js/dist REQUIRED)
find_file(WARPTUNE_CHART_JS_LICENCE copyright PATHS /usr/share/doc/libjs-chart.js NO_DEFAULT_PATH REQUIRED)

# Distributions ship cpp-httplib as a shared library only, so it stays out of all but `warptune-service`.
find_package(OpenSSL 3)
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(HTTPLIB IMPORTED_TARGET cpp-httplib>=0.11 cpp-httplib<0.16)
endif()

# CUDA's libraries are loaded at run time, so the build needs only the headers. FindCUDAToolkit would demand nvcc,
# which NVIDIA's runtime packages do not have.
set(WARPTUNE_CUDA_ROOT "/usr/local/cuda" CACHE PATH "Holds include/cuda.h, include/nvrtc.h and NVRTC 12.8 or later")
if(NOT EXISTS "${WARPTUNE_CUDA_ROOT}/include/cuda.h" OR NOT EXISTS "${WARPTUNE_CUDA_ROOT}/include/nvrtc.h")
  message(FATAL_ERROR "${WARPTUNE_CUDA_ROOT}/include lacks cuda.h or nvrtc.h. Set WARPTUNE_CUDA_ROOT, or use ./run.")
endif()
find_library(WARPTUNE_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS "${WARPTUNE_CUDA_ROOT}" PATH_SUFFIXES lib64 lib
             NO_DEFAULT_PATH NO_CACHE REQUIRED)
