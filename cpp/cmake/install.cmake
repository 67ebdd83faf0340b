# What `find_package(speedirt)` finds.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/speedirt)

install(TARGETS speedirt EXPORT speedirt INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/ TYPE INCLUDE)
install(EXPORT speedirt NAMESPACE speedirt:: FILE speedirt-targets.cmake DESTINATION ${package_directory})
configure_file(cpp/cmake/speedirt-config.cmake.in speedirt-config.cmake @ONLY)
write_basic_package_version_file(speedirt-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/speedirt-config.cmake ${PROJECT_BINARY_DIR}/speedirt-config-version.cmake
        DESTINATION ${package_directory})
install(FILES LICENSE TYPE DOC)
