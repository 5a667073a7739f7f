# Installs libbenthic with its headers, a CMake package and a pkg-config file. The installed tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/benthic)
install(TARGETS benthic_shared EXPORT benthic INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/benthic TYPE INCLUDE)
install(EXPORT benthic NAMESPACE benthic:: FILE benthic-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(benthic-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/benthic-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/benthic.pc.in benthic.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/benthic.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
