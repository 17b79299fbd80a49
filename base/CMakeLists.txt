add_layer(wt_base Threads::Threads ${CMAKE_DL_LIBS})
# fmt_library.cpp knows the insides of version 9 only.
if(fmt_VERSION_MAJOR EQUAL 9)
  target_include_directories(wt_base SYSTEM PUBLIC "$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>")
else()
  target_link_libraries(wt_base PUBLIC fmt::fmt-header-only)
endif()
target_include_directories(wt_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(wt_base SYSTEM PUBLIC "${WARPTUNE_CUDA_ROOT}/include" PRIVATE "${XXHASH_INCLUDE_DIR}")
