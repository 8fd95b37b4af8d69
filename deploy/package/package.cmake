# What `cmake --install` copies, and the Debian package that `cpack` makes.
include(GNUInstallDirs)
set(PACKAGE_DIR ${CMAKE_CURRENT_LIST_DIR})

install(TARGETS sherd COMPONENT program)
install(FILES ${PACKAGE_DIR}/sherd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
install(FILES README.md ${PACKAGE_DIR}/sherd.conf TYPE DOC COMPONENT program)
install(DIRECTORY docs TYPE DOC COMPONENT program)

# These lie outside the prefix, so only the package has them.
install(FILES ${PACKAGE_DIR}/sherd.conf DESTINATION /etc/sherd COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${PACKAGE_DIR}/sherd.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The sherd developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "multithreaded key-value server that behaves like Redis")
set(CPACK_PACKAGE_DESCRIPTION "sherd speaks Redis's protocol and reads its config files, and uses every core.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(name conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PACKAGE_DIR}/${name})
endforeach()
include(CPack)
