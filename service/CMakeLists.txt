add_layer(wt_service wt_tuner wt_workloads nlohmann_json::nlohmann_json PkgConfig::HTTPLIB OpenSSL::SSL)
