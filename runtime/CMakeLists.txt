add_layer(wt_dispatch wt_cache)
target_include_directories(wt_dispatch PUBLIC include)
if(EXISTS "${WARPTUNE_CUDA_ROOT}/include/cublasLt.h")
  target_compile_definitions(wt_dispatch PRIVATE WARPTUNE_HAS_CUBLASLT WARPTUNE_CUDA_ROOT="${WARPTUNE_CUDA_ROOT}")
endif()

# libruntime exports the C ABI and nothing else.
add_library(runtime SHARED abi/runtime.cpp)
add_library(warptune::runtime ALIAS runtime)
target_link_libraries(runtime PRIVATE wt_dispatch)
target_include_directories(runtime PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                          "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_options(runtime PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map" LINKER:-z,defs)
target_link_options(runtime PRIVATE LINKER:-z,nodelete)  # the thread that records misses outlasts a dlclose
set_target_properties(runtime PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(warptuneConfigVersion.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH include_from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(abi/warptune.pc.in warptune.pc @ONLY)

install(TARGETS runtime EXPORT warptune)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT warptune NAMESPACE warptune:: FILE warptuneConfig.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/warptune")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warptuneConfigVersion.cmake" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/warptune")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warptune.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
