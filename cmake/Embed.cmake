# embed_folder(TARGET FUNCTION FOLDER) compiles FOLDER's files into `const SourceFiles& wt::FUNCTION()`.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE files RELATIVE "${FOLDER}" "${FOLDER}/*")
  set(entries "")
  foreach(name IN LISTS files)
    file(READ "${FOLDER}/${name}" text)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"kernels/sources.hpp\"\nnamespace wt {\nconst SourceFiles& ${FUNCTION}() {\n"
                         "  static const SourceFiles files{\n${entries}  };\n  return files;\n}\n}\n")
  return()
endif()

function(embed_folder target function folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DFUNCTION=${function}" "-DOUTPUT=${output}" -P
            "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
