add_layer(wt_tuner wt_dispatch)
embed_folder(wt_tuner embedded_harness "${CMAKE_CURRENT_SOURCE_DIR}/harness")
