find_package(nlohmann_json REQUIRED)
benthic_layer(formats USES base)
target_link_libraries(benthic_formats PRIVATE nlohmann_json::nlohmann_json)
# At -O2, g++ 12 leaves most loops scalar.
set_source_files_properties(converted.cpp decode.cpp encode.cpp pack.cpp unpack.cpp unpack_codebooks.cpp
                            PROPERTIES COMPILE_OPTIONS -O3)
