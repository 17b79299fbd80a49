# `serve` and `sync` are a program of their own, which `warptune` runs. So no other command needs cpp-httplib or OpenSSL.
add_executable(warptune-service main.cpp serve.cpp sync.cpp)
target_link_libraries(warptune-service PRIVATE wt_commands wt_service)
set_target_properties(warptune-service PROPERTIES INSTALL_RPATH "$ORIGIN/${lib_from_bin}")
install(TARGETS warptune-service OPTIONAL)  # ./run builds it only for `serve` and `sync`
