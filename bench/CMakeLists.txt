# Benchmarks that `benthic bench` cannot express. The programs go to build/PRESET/bench.

add_executable(engine_bench engine/engine_bench.cpp)
target_link_libraries(engine_bench PRIVATE benthic_package)

add_executable(grammar_bench masks/grammar_bench.cpp)
target_link_libraries(grammar_bench PRIVATE benthic_text)

add_executable(tool_grammar_bench tools/tool_grammar_bench.cpp)
target_link_libraries(tool_grammar_bench PRIVATE benthic_package benthic_chat)

# For bench/compare --skip-fill.
add_library(skip_graphs MODULE comparison/skip_graphs.cpp)
target_link_libraries(skip_graphs PRIVATE ${CMAKE_DL_LIBS})
