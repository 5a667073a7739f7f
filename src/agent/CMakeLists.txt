find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
benthic_layer(agent USES chat LINKS CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(benthic_agent PRIVATE BENTHIC_VERSION="${PROJECT_VERSION}")
