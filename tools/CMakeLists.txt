file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
add_library(wt_commands STATIC ${sources})
# `bench` launches through libruntime itself, as an application does.
target_link_libraries(wt_commands PUBLIC wt_tuner wt_workloads runtime Boost::program_options nlohmann_json::nlohmann_json)
target_compile_definitions(wt_commands PRIVATE WARPTUNE_VERSION="${PROJECT_VERSION}")
include(report.cmake)

add_executable(warptune main.cpp)
target_link_libraries(warptune PRIVATE wt_commands)
file(RELATIVE_PATH lib_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(warptune PROPERTIES INSTALL_RPATH "$ORIGIN/${lib_from_bin}")
install(TARGETS warptune)

if(TARGET wt_service)
  add_subdirectory(network)
endif()
