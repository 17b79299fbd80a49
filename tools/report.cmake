# The report carries Chart.js and its licence, both from the system's package, so that a page needs no network.
configure_file("${WARPTUNE_CHART_JS}" chart_library/chart.js COPYONLY)
configure_file("${WARPTUNE_CHART_JS_LICENCE}" chart_library/chart.js.licence COPYONLY)
embed_folder(wt_commands embedded_chart_library "${CMAKE_CURRENT_BINARY_DIR}/chart_library")
embed_folder(wt_commands embedded_report_page "${CMAKE_CURRENT_LIST_DIR}/report")
