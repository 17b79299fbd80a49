find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp)
target_link_libraries(_native PRIVATE runtime wt_base)
target_compile_definitions(_native PRIVATE WARPTUNE_VERSION="${PROJECT_VERSION}")
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

# The component `python` is the whole package, with its own command and libruntime. A wheel cannot hold links.
set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY warptune DESTINATION . ${in_package} PATTERN __pycache__ EXCLUDE)
install(TARGETS _native DESTINATION warptune ${in_package})
install(TARGETS warptune DESTINATION warptune/bin ${in_package})
if(TARGET warptune-service)
  install(TARGETS warptune-service DESTINATION warptune/bin OPTIONAL ${in_package})
endif()
install(FILES "$<TARGET_FILE:runtime>" DESTINATION "warptune/${CMAKE_INSTALL_LIBDIR}"
        RENAME "$<TARGET_SONAME_FILE_NAME:runtime>" ${in_package})

if(WARPTUNE_TESTS)
  add_subdirectory(tests)
endif()
