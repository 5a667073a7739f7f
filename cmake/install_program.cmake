# Installs the program with its manual page and completions, which it writes itself, and the manual.

include(GNUInstallDirs)

if(SKBUILD)
  set(program_folder ${SKBUILD_SCRIPTS_DIR})
  set(shared_folder ${SKBUILD_DATA_DIR}/share)
else()
  set(program_folder ${CMAKE_INSTALL_BINDIR})
  set(shared_folder ${CMAKE_INSTALL_DATAROOTDIR})
endif()
install(TARGETS benthic DESTINATION ${program_folder} COMPONENT program)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${shared_folder}/doc/benthic
        COMPONENT program)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${shared_folder}/doc/benthic COMPONENT program)

# benthic_install_output(FOLDER NAME ARGUMENT...): what the program prints for the arguments becomes FOLDER/NAME.
function(benthic_install_output folder name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/output-${name})
  add_custom_command(TARGET benthic POST_BUILD COMMAND benthic ${ARGN} > ${output} BYPRODUCTS ${output})
  install(FILES ${output} DESTINATION ${shared_folder}/${folder} RENAME ${name} COMPONENT program)
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  benthic_install_output(man/man1 benthic.1 manual)
  benthic_install_output(bash-completion/completions benthic completions bash)
  benthic_install_output(zsh/site-functions _benthic completions zsh)
  benthic_install_output(fish/vendor_completions.d benthic.fish completions fish)
endif()
