# Builds with benthic itself, or alone against an installed copy:
#
#     cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples

cmake_minimum_required(VERSION 3.25)
project(benthic_examples LANGUAGES C CXX)

if(NOT TARGET benthic::benthic)
  find_package(benthic 0.1 REQUIRED)
endif()
set(CMAKE_CXX_STANDARD 20)

add_executable(chat chat.cpp)
target_link_libraries(chat PRIVATE benthic::benthic)

add_executable(letters_c letters.c)
target_link_libraries(letters_c PRIVATE benthic::benthic)

find_package(nlohmann_json REQUIRED)
add_executable(letters_cpp letters.cpp)
target_link_libraries(letters_cpp PRIVATE benthic::benthic nlohmann_json::nlohmann_json)
