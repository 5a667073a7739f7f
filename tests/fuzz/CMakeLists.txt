# tests/fuzz/NAME.cpp becomes the libFuzzer program fuzz_NAME. See docs/testing.md.

if(NOT BENTHIC_FUZZ)
  # Never built: it gives clang-tidy the flags of these files.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_sources PRIVATE benthic_server)
  return()
endif()

# With assertions, the standard containers check their indices.
set(instrumentation -fsanitize=fuzzer-no-link -fno-sanitize=vptr,function -D_GLIBCXX_ASSERTIONS)

# Much of the compiler's time would go to reading these headers again and again.
set(headers algorithm array atomic chrono cmath condition_variable deque filesystem functional map memory mutex
            numeric optional set span string thread unordered_map variant vector fmt/format.h)
list(TRANSFORM headers REPLACE ".+" "<\\0>")
file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_library(fuzz_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
target_compile_options(fuzz_headers PRIVATE ${instrumentation})
target_compile_definitions(fuzz_headers PRIVATE FMT_SHARED)
target_precompile_headers(fuzz_headers PRIVATE ${headers})

foreach(layer IN ITEMS base formats text images compute memory models engine chat package agent server)
  target_compile_options(benthic_${layer} PRIVATE ${instrumentation})
  target_precompile_headers(benthic_${layer} REUSE_FROM fuzz_headers)
endforeach()

foreach(name IN ITEMS target json_mutator)
  add_library(fuzz_${name} OBJECT support/${name}.cpp)
  target_include_directories(fuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE benthic_base)
endforeach()

find_package(GTest REQUIRED)

# benthic_fuzz_target(NAME LIBRARY...)
function(benthic_fuzz_target name)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_target ${ARGN})
  target_compile_options(fuzz_${name} PRIVATE -D_GLIBCXX_ASSERTIONS)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

benthic_fuzz_target(jinja benthic_text)
benthic_fuzz_target(grammar benthic_text)
benthic_fuzz_target(schema benthic_text fuzz_json_mutator)
benthic_fuzz_target(tokenizer benthic_text fuzz_json_mutator)
benthic_fuzz_target(image benthic_images)
benthic_fuzz_target(event_stream benthic_agent)
benthic_fuzz_target(cache_entry benthic_memory)
benthic_fuzz_target(reply benthic_chat GTest::gmock)
benthic_fuzz_target(gguf benthic_package)
benthic_fuzz_target(safetensors benthic_package fuzz_json_mutator)
benthic_fuzz_target(state_blob benthic_package)
benthic_fuzz_target(request benthic_server fuzz_json_mutator)

add_executable(convert_fixture support/convert_fixture.cpp)
target_link_libraries(convert_fixture PRIVATE benthic_package)
target_link_options(convert_fixture PRIVATE -fsanitize=fuzzer-no-link)
add_dependencies(fuzz_gguf convert_fixture)
