benthic_layer(library USES chat package hub agent)
target_include_directories(benthic_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(benthic_library PRIVATE BENTHIC_VERSION="${PROJECT_VERSION}")

# The SONAME changes only if the C interface has to break, whatever the project's version.
add_library(benthic_shared SHARED $<TARGET_OBJECTS:benthic_library>)
add_library(benthic::benthic ALIAS benthic_shared)
target_link_libraries(benthic_shared PRIVATE benthic_library)
target_include_directories(benthic_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(benthic_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  benthic_shared
  PROPERTIES OUTPUT_NAME benthic
             EXPORT_NAME benthic
             SOVERSION 0
             VERSION ${PROJECT_VERSION}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

include(${PROJECT_SOURCE_DIR}/cmake/install_library.cmake)
