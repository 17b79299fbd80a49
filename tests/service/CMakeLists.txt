find_program(PYTHON3 python3 REQUIRED)
set(environment "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "CUDA_VISIBLE_DEVICES=set:"
                "PYTHONPATH=set:${PROJECT_SOURCE_DIR}/bench/service" "WARPTUNE_TOKEN=unset:")

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM module)
  add_test(NAME "service: ${module}" COMMAND "${PYTHON3}" -B -m unittest -v ${module}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties("service: ${module}" PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" TIMEOUT 900)
endforeach()

add_test(NAME "service: the Slurm script runs under Slurm" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/slurm_test.sh"
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties("service: the Slurm script runs under Slurm"
                     PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 300)

# A program of its own, since the other tests must also run where cpp-httplib is not installed.
add_executable(guards_test guards_test.cpp)
target_link_libraries(guards_test PRIVATE wt_service)
add_test(NAME "service: addresses beyond loopback need a token and HTTPS" COMMAND guards_test)
