add_layer(wt_base fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(wt_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(wt_base SYSTEM PUBLIC "${WARPTUNE_CUDA_ROOT}/include" PRIVATE "${XXHASH_INCLUDE_DIR}")
