# tests/LAYER/*.cpp becomes the program LAYER_tests, and tests/tools/LAYER/NAME.cpp the program NAME.
# Shared test code is header-only, in tests/support.

if(CMAKE_CROSSCOMPILING)
  # Debian installs GoogleTest's sources beside the library that it built for this machine.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
  target_compile_options(gtest PRIVATE -O0)
  target_compile_options(gmock PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()

# Whatever runs on Vulkan runs under the validation layer, which has to stay silent.
set(environment VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
                VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
if(BENTHIC_SANITIZE)
  # Without the layer: it leaks, and is unloaded before the report, so no suppression could name it.
  set(environment LSAN_OPTIONS=suppressions=support/leaks.txt)
endif()
set(complaints "Validation (Error|Warning|Performance Warning)")

function(benthic_test_program name layer)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE benthic_${layer})
endfunction()

foreach(layer IN LISTS BENTHIC_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    benthic_test_program(${layer}_tests ${layer} ${sources})
    # Test bodies take longer to optimise than to run.
    target_compile_options(${layer}_tests PRIVATE -O0)
    target_link_libraries(${layer}_tests PRIVATE GTest::gmock GTest::gtest_main)
    # The working directory is tests/, so fixtures are found under fixtures/.
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${layer} PROPERTIES ENVIRONMENT "${environment};BENTHIC_DEVICE=cpu"
                                             FAIL_REGULAR_EXPRESSION "${complaints}")
  endif()

  file(GLOB tools CONFIGURE_DEPENDS tools/${layer}/*.cpp)
  foreach(tool IN LISTS tools)
    cmake_path(GET tool STEM name)
    benthic_test_program(${name} ${layer} ${tool})
  endforeach()
endforeach()

if(TARGET scripted_server)
  # It takes the flags of `benthic serve`.
  target_link_libraries(scripted_server PRIVATE benthic_cli)
endif()

# tests/e2e/test_devices.py puts this before the real loader.
find_library(BENTHIC_VULKAN_LOADER NAMES libvulkan.so.1)
if(BENTHIC_VULKAN_HEADERS AND BENTHIC_VULKAN_LOADER)
  add_library(failing_vulkan SHARED support/failing_vulkan.cpp)
  target_include_directories(failing_vulkan SYSTEM PRIVATE ${BENTHIC_VULKAN_HEADERS})
  target_compile_definitions(failing_vulkan PRIVATE REAL_LOADER="${BENTHIC_VULKAN_LOADER}")
  target_link_libraries(failing_vulkan PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(failing_vulkan PROPERTIES OUTPUT_NAME vulkan SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY failing_vulkan)
endif()
