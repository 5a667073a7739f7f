cmake_minimum_required(VERSION 3.25)
project(benthic VERSION 0.1.0 LANGUAGES CXX)

option(BENTHIC_TESTS "Build the tests and benchmarks" ON)
option(BENTHIC_WERROR "Treat warnings as errors" OFF)
option(BENTHIC_CORE_ONLY "Build only the layers that need nothing but a compiler and header-only libraries" OFF)
option(BENTHIC_EMULATE_AVX512 "For tests: run the AVX-512 kernels through SIMDe" OFF)
set(BENTHIC_PYTHON "" CACHE FILEPATH "A Python interpreter, with nanobind, to build the package for in python/")
set(BENTHIC_SANITIZE "" CACHE STRING "The value for -fsanitize=, such as address,undefined or thread")

include(cmake/compiler.cmake)
include(cmake/layers.cmake)

# In order: a layer includes only layers that come before it.
set(BENTHIC_LAYERS base formats text images compute memory models engine chat package hub agent measure server library cli)
if(BENTHIC_CORE_ONLY)
  set(BENTHIC_LAYERS base formats compute memory models)
elseif(SKBUILD)
  # A wheel holds the library alone.
  list(REMOVE_ITEM BENTHIC_LAYERS measure server cli)
endif()
foreach(layer IN LISTS BENTHIC_LAYERS)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

if(SKBUILD OR EXISTS "${BENTHIC_PYTHON}")
  add_subdirectory(python)
endif()

if(BENTHIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT BENTHIC_CORE_ONLY)
    add_subdirectory(bench)
    add_subdirectory(examples)
  endif()
endif()
