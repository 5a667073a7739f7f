find_package(nlohmann_json REQUIRED)
benthic_layer(measure USES package LINKS nlohmann_json::nlohmann_json)

math(EXPR version_number "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
set_source_files_properties(bench_markdown.cpp bench_report.cpp PROPERTIES
  COMPILE_DEFINITIONS "BENTHIC_VERSION=\"${PROJECT_VERSION}\";BENTHIC_VERSION_NUMBER=${version_number}")
