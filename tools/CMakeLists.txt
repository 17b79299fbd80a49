file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(warptune ${sources})
# `bench` launches through libruntime itself, as an application does.
target_link_libraries(warptune PRIVATE wt_tuner wt_workloads runtime Boost::program_options nlohmann_json::nlohmann_json)
target_compile_definitions(warptune PRIVATE WARPTUNE_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH lib_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(warptune PROPERTIES INSTALL_RPATH "$ORIGIN/${lib_from_bin}")
install(TARGETS warptune)
include(report.cmake)
