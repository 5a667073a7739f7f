# Adds the Vulkan back end to benthic_compute, or a stand-in if its tools are missing. Only headers are needed to build:
# the loader is opened at run time.

if(BENTHIC_VULKAN AND NOT CMAKE_CROSSCOMPILING)
  find_path(BENTHIC_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
  find_program(BENTHIC_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
endif()
if(NOT (BENTHIC_VULKAN AND BENTHIC_VULKAN_HEADERS AND BENTHIC_GLSLC))
  message(STATUS "Building without the GPU back end, which needs Vulkan's headers and glslc")
  target_sources(benthic_compute PRIVATE ${CMAKE_CURRENT_LIST_DIR}/absent.cpp ${CMAKE_CURRENT_LIST_DIR}/precise.cpp)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
list(FILTER sources EXCLUDE REGEX "/absent.cpp$")
file(GLOB shaders CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/shaders/*.comp)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/shaders)
# The driver optimises. glslc's optimiser would drop the marks of `precise` when it unrolls or inlines.
foreach(shader IN LISTS shaders)
  cmake_path(GET shader STEM name)
  add_custom_command(
    OUTPUT ${folder}/${name}.inc
    COMMAND ${BENTHIC_GLSLC} --target-env=vulkan1.2 -O0 -mfmt=c $<$<BOOL:${BENTHIC_WERROR}>:-Werror> -MD -MF
            ${folder}/${name}.d -o ${folder}/${name}.inc ${shader}
    DEPENDS ${shader}
    DEPFILE ${folder}/${name}.d
    COMMAND_EXPAND_LISTS)
  list(APPEND compiled ${folder}/${name}.inc)
  string(APPEND shader_arrays "constexpr uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n")
  string(APPEND shader_entries "{\"${name}\", ${name}}, ")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/shaders.cpp.in ${folder}/shaders.cpp @ONLY)

target_sources(benthic_compute PRIVATE ${sources} ${compiled} ${folder}/shaders.cpp)
target_include_directories(benthic_compute SYSTEM PRIVATE ${BENTHIC_VULKAN_HEADERS})
