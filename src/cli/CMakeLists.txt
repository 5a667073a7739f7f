find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)

set(lower_layers)
foreach(layer IN LISTS BENTHIC_LAYERS)
  if(TARGET benthic_${layer} AND NOT layer STREQUAL "library")
    list(APPEND lower_layers ${layer})
  endif()
endforeach()
benthic_layer(cli USES ${lower_layers} LINKS CLI11::CLI11 PkgConfig::LIBEDIT EXCLUDE "/main\\.cpp$")
# Parsing a command line takes no time, and optimising CLI11 takes a great deal.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cpp manual.cpp PROPERTIES COMPILE_DEFINITIONS BENTHIC_VERSION="${PROJECT_VERSION}")

add_executable(benthic main.cpp)
target_link_libraries(benthic PRIVATE benthic_cli)
set_target_properties(benthic PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/install_program.cmake)
