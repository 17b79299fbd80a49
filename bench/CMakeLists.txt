add_executable(table_scale table_scale.cpp)
target_link_libraries(table_scale PRIVATE wt_dispatch)

add_executable(miss_cost miss_cost.cpp)
target_link_libraries(miss_cost PRIVATE wt_tuner runtime)
