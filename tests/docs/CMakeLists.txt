find_program(PYTHON3 python3 REQUIRED)
set(check -B "${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py" "${PROJECT_BINARY_DIR}" --cuda "${WARPTUNE_CUDA_ROOT}")

add_test(NAME "docs: commands and snippets run" COMMAND "${PYTHON3}" ${check})
set_tests_properties("docs: commands and snippets run" PROPERTIES TIMEOUT 900 COST 60 ENVIRONMENT "${outside_flags}")

if(WARPTUNE_PYTHON)
  add_test(NAME "docs: Python and the rest run on a GPU" COMMAND "${Python_EXECUTABLE}" ${check} --gpu)
  set_tests_properties("docs: Python and the rest run on a GPU" PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
                       FIXTURES_REQUIRED python_package ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python/tests/staged")
endif()
