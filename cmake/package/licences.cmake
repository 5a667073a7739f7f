# Finds the licences of other projects' code through Debian's package database.

# Sets `package` to the package that installed `file`, and `source` to its source package as NAME=VERSION.
function(benthic_package_of file package source)
  # The database may list the file under /lib or under /usr/lib.
  string(REGEX REPLACE "^/usr" "" pattern ${file})
  execute_process(COMMAND dpkg-query --search ${pattern} /usr${pattern} OUTPUT_VARIABLE owners ERROR_QUIET)
  if(NOT owners MATCHES "^([^:]+)(:[a-z0-9]+)?: ")
    message(FATAL_ERROR "The licence of ${file} is unknown, since no Debian package installed it.")
  endif()
  set(${package} ${CMAKE_MATCH_1} PARENT_SCOPE)
  execute_process(COMMAND dpkg-query --show [[--showformat=${source:Package}=${source:Version}]]
                          ${CMAKE_MATCH_1}${CMAKE_MATCH_2}
                  OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)
  set(${source} ${found} PARENT_SCOPE)
endfunction()

# Copies a package's copyright file, and the standard texts that it refers to.
function(benthic_copy_licence package folder)
  set(copyright /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${copyright})
    message(FATAL_ERROR "The licence of ${package} is not at ${copyright}. Packages are made on Debian 12.")
  endif()
  file(MAKE_DIRECTORY ${folder}/common-licenses)
  file(COPY_FILE ${copyright} ${folder}/${package}.txt)
  file(READ ${copyright} text)
  string(REGEX MATCHALL "common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" references "${text}")
  foreach(reference IN LISTS references)
    if(EXISTS /usr/share/${reference})
      file(COPY_FILE /usr/share/${reference} ${folder}/${reference})
    endif()
  endforeach()
endfunction()
