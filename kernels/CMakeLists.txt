add_layer(wt_kernels wt_base)
file(GLOB manifest_sources CONFIGURE_DEPENDS manifest/*.cpp)
target_sources(wt_kernels PRIVATE ${manifest_sources})
target_link_libraries(wt_kernels PRIVATE taocpp::pegtl)
target_include_directories(wt_kernels SYSTEM PRIVATE "${TOML_INCLUDE_DIR}")
target_compile_definitions(wt_kernels PRIVATE TOML_HEADER_ONLY=0 TOML_ENABLE_FORMATTERS=0
                                              WARPTUNE_BUILD_NVRTC="${WARPTUNE_NVRTC}")
embed_folder(wt_kernels embedded_templates "${CMAKE_CURRENT_SOURCE_DIR}/templates")
