set(staged "${CMAKE_CURRENT_BINARY_DIR}/staged")
add_test(NAME "python: stage the package"
         COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component python --prefix "${staged}")
set_tests_properties("python: stage the package" PROPERTIES FIXTURES_SETUP python_package)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM module)
  add_test(NAME "python: ${module}" COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/support.py" ${module})
  set_tests_properties("python: ${module}" PROPERTIES FIXTURES_REQUIRED python_package SKIP_RETURN_CODE 77
                       ENVIRONMENT "PYTHONPATH=${staged}")
endforeach()

add_test(NAME "python: pip installs the package" WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pip_test.sh" "${PROJECT_BINARY_DIR}" "${Python_EXECUTABLE}")
