find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp gpu/*.cpp support/*.cpp)
add_executable(tests ${sources})
target_link_libraries(tests PRIVATE wt_tuner wt_workloads runtime Catch2::Catch2 rapidcheck SQLite::SQLite3 nlohmann_json::nlohmann_json)
target_compile_options(tests PRIVATE -O0)  # halves the build; the code under test is optimised
add_dependencies(tests warptune)

file(GLOB sweep_sources CONFIGURE_DEPENDS sweep/*.cpp)
add_executable(sweep_worker ${sweep_sources})
target_link_libraries(sweep_worker PRIVATE wt_tuner)
target_compile_options(sweep_worker PRIVATE -O0)
add_dependencies(tests sweep_worker)

# Each case runs in a process of its own, and leaves with status 77 if it needs a GPU and finds none.
include(Catch)
catch_discover_tests(tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)

# A program that links a sanitized libruntime must have the same sanitizers.
if(WARPTUNE_SANITIZE)
  set(outside_flags "CXXFLAGS=-fsanitize=${WARPTUNE_SANITIZE}")
endif()

foreach(mode build run)
  add_test(NAME "the examples ${mode} against the installed package" WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh" "${PROJECT_BINARY_DIR}" "${WARPTUNE_CUDA_ROOT}" ${mode})
  set_tests_properties("the examples ${mode} against the installed package"
                       PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${outside_flags}")
endforeach()

if(TARGET warptune-service)
  add_subdirectory(service)
  add_subdirectory(docs)
endif()
