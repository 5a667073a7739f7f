# The module benthic._native, with the engine linked in. The build folder's python/ is an importable copy of the package.

if(NOT SKBUILD)
  set(Python_EXECUTABLE ${BENTHIC_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(benthic_python NOMINSIZE NB_SUPPRESS_WARNINGS native.cpp)
# Our warnings are for our own code.
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(benthic_python PRIVATE benthic_library)
target_link_options(benthic_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(benthic_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY benthic)

if(SKBUILD)
  install(TARGETS benthic_python LIBRARY DESTINATION benthic COMPONENT python)
else()
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/benthic)
  file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS benthic/*.py benthic/*.pyi benthic/py.typed)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
