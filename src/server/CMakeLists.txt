find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(nlohmann_json REQUIRED)
benthic_layer(server USES chat package hub LINKS nlohmann_json::nlohmann_json)
target_link_libraries(benthic_server PRIVATE Boost::headers OpenSSL::Crypto)
target_compile_definitions(benthic_server PRIVATE BENTHIC_VERSION="${PROJECT_VERSION}")

include(web/embed.cmake)
benthic_embed_page(benthic_server)
