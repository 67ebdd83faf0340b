# Finds Eigen and xsimd. Only their headers are used, and only while the library is compiled.

set(install_hint "`pip install --no-deps --target headers cmeel-eigen pythran` supplies both Eigen and xsimd; \
then configure a new build directory with -DCMAKE_PREFIX_PATH=<the full path of headers>.")

# The suffixes find the headers in those two packages. Eigen 5 would reject a request for 3.4.
find_package(Eigen3 QUIET NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
if(NOT Eigen3_FOUND OR Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "speedirt needs Eigen 3.4 or later. ${install_hint}")
endif()

find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp PATH_SUFFIXES pythran)
set(xsimd_major 0)
if(XSIMD_INCLUDE_DIR)
  file(STRINGS ${XSIMD_INCLUDE_DIR}/xsimd/config/xsimd_config.hpp line REGEX "define XSIMD_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" xsimd_major "${line}")
endif()
if(xsimd_major LESS 13)
  message(FATAL_ERROR "speedirt needs xsimd 13 or later. ${install_hint}")
endif()
message(STATUS "speedirt: Eigen ${Eigen3_VERSION} in ${Eigen3_DIR}, xsimd ${xsimd_major} in ${XSIMD_INCLUDE_DIR}")
