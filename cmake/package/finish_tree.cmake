# CPack runs this on the installed tree, before it packs it.

include(${CMAKE_CURRENT_LIST_DIR}/licences.cmake)

set(tree ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(documents ${tree}/share/doc/benthic)

# Code of these Debian packages is compiled into the program.
foreach(package IN ITEMS libboost1.81-dev libcli11-dev libfmt-dev libjs-marked libvulkan-dev libxxhash-dev nlohmann-json3-dev)
  benthic_copy_licence(${package} ${documents}/licences)
endforeach()

function(follow_debian_policy)
  file(COPY_FILE ${documents}/LICENSE ${documents}/copyright)
  file(RENAME ${tree}/share/zsh/site-functions ${tree}/share/zsh/vendor-completions)
  execute_process(COMMAND gzip -9n ${tree}/share/man/man1/benthic.1 COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# The C and C++ runtimes stay the system's, since its GPU drivers need them as new as they are there.
function(carry_libraries)
  find_program(PATCHELF patchelf REQUIRED)
  set(program ${tree}/bin/benthic)
  file(REAL_PATH ${tree}/${CPACK_BENTHIC_LIBDIR}/libbenthic.so library)
  set(carried ${tree}/${CPACK_BENTHIC_LIBDIR}/benthic)
  file(GET_RUNTIME_DEPENDENCIES
       EXECUTABLES ${program}
       LIBRARIES ${library}
       RESOLVED_DEPENDENCIES_VAR dependencies
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\\+\\+)\\.so")

  file(MAKE_DIRECTORY ${carried})
  foreach(dependency IN LISTS dependencies)
    cmake_path(GET dependency FILENAME name)
    file(REAL_PATH ${dependency} file)
    file(COPY_FILE ${file} ${carried}/${name})
    benthic_package_of(${file} package source)
    benthic_copy_licence(${package} ${documents}/licences)
    file(APPEND ${documents}/licences/libraries.txt "${name}\t${package}\t${source}\n")
  endforeach()

  # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, so they stay as Debian built them.
  execute_process(COMMAND ${PATCHELF} --force-rpath --set-rpath "$ORIGIN/../${CPACK_BENTHIC_LIBDIR}/benthic" ${program}
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PATCHELF} --force-rpath --set-rpath "$ORIGIN/benthic" ${library} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

if(CPACK_GENERATOR STREQUAL "DEB")
  follow_debian_policy()
else()
  carry_libraries()
endif()
