add_layer(wt_workloads wt_cache)
target_link_libraries(wt_workloads PRIVATE nlohmann_json::nlohmann_json)
