# The .deb and the portable archive, which scripts/package makes. Both hold what `cmake --install` does.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The benthic authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs open language models on your own machine")
set(CPACK_PACKAGE_FILE_NAME benthic-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_tree.cmake)
set(CPACK_BENTHIC_LIBDIR ${CMAKE_INSTALL_LIBDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A chat, an agent, a server for OpenAI's, Anthropic's and llama.cpp's clients,\nand a library for C and C++.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Neither is linked: downloads read the certificates, and Vulkan's loader is opened only when a GPU is looked for.
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libvulkan1)

include(CPack)
