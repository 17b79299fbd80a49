add_layer(wt_cache wt_kernels)
target_link_libraries(wt_cache PRIVATE SQLite::SQLite3 ZLIB::ZLIB nlohmann_json::nlohmann_json "${CSV_LIBRARY}")
embed_folder(wt_cache embedded_shipped "${CMAKE_CURRENT_SOURCE_DIR}/shipped")
