# All that `cmake --install` needs.
add_custom_target(product)
add_dependencies(product offramp offrampctl offramp_shared)

configure_file(install_model.cmake.in install_model.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_model.cmake)
install(FILES ${PROJECT_SOURCE_DIR}/pipeline/sample.jpg DESTINATION ${CMAKE_INSTALL_DATADIR}/offramp)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

# Only the package has these, because they need the user that its scripts make.
set(package_only COMPONENT service EXCLUDE_FROM_ALL)
install(FILES systemd/offramp.service DESTINATION /lib/systemd/system ${package_only})
install(FILES systemd/offramp.yaml DESTINATION /etc/offramp ${package_only})
install(FILES ${PROJECT_SOURCE_DIR}/NOTICE TYPE DOC RENAME copyright ${package_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} offramp Unspecified / ${PROJECT_BINARY_DIR} offramp service /)
set(CPACK_PACKAGE_CONTACT "The Offramp authors")
set(CPACK_PACKAGE_DESCRIPTION "A server that picks, for each frame, the most accurate path through its model
that fits a budget of time, CPU or energy. The default model is included.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION video)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
