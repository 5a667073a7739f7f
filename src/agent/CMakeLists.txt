find_package(CURL 7.85 REQUIRED)
benthic_layer(agent USES chat LINKS CURL::libcurl)
target_compile_definitions(benthic_agent PRIVATE BENTHIC_VERSION="${PROJECT_VERSION}")
