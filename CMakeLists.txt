cmake_minimum_required(VERSION 3.21)
file(STRINGS python/speedirt/_version.py version REGEX "^__version__")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${version}")
project(speedirt VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
option(SPEEDIRT_PYTHON "Build the Python extension" OFF)
option(SPEEDIRT_TESTS "Build the C++ tests" OFF)
option(SPEEDIRT_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(SPEEDIRT_UNITY "Compile files together: a faster clean build, and slower incremental ones" ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cpp/cmake/headers.cmake)
find_package(OpenMP COMPONENTS CXX)

add_library(speedirt_settings INTERFACE)
target_include_directories(speedirt_settings INTERFACE cpp/include cpp/src)
target_include_directories(speedirt_settings SYSTEM INTERFACE ${XSIMD_INCLUDE_DIR})
target_compile_features(speedirt_settings INTERFACE cxx_std_20)
# Eigen's own threads would make results depend on the thread count.
target_compile_definitions(speedirt_settings INTERFACE EIGEN_DONT_PARALLELIZE)
# The linker would otherwise merge our Eigen with a host program's, whose alignment or version may differ.
target_compile_definitions(speedirt_settings INTERFACE Eigen=speedirt_eigen)
target_link_libraries(speedirt_settings INTERFACE Eigen3::Eigen)
if(MSVC)
  target_compile_options(speedirt_settings INTERFACE /bigobj /utf-8 /fp:precise)
else()
  # A host project may have no build type, or use fast math. The code relies on NaN.
  target_compile_options(speedirt_settings INTERFACE "$<$<CONFIG:>:-O3;-DNDEBUG>" -fno-fast-math -fno-math-errno
                         -Wall -Wextra -Wno-missing-field-initializers)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports false positives for these in its own intrinsics and containers.
  target_compile_options(speedirt_settings INTERFACE -Wno-maybe-uninitialized -Wno-uninitialized -Wno-free-nonheap-object)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

file(GLOB sources CONFIGURE_DEPENDS cpp/src/*/*.cpp cpp/src/mcmc/gibbs/*.cpp)
add_library(speedirt STATIC ${sources})
add_library(speedirt::speedirt ALIAS speedirt)
# Most of a file's build time goes to Eigen's templates, so each of these directories is compiled as one unit, and
# its files' private names must differ. `speed` is not, so that a new family is free to choose its own.
set_target_properties(speedirt PROPERTIES UNITY_BUILD ${SPEEDIRT_UNITY} UNITY_BUILD_MODE GROUP)
foreach(directory data inference likelihood mcmc mcmc/gibbs model optimize quadrature scoring support)
  file(GLOB unity_sources cpp/src/${directory}/*.cpp)
  string(MAKE_C_IDENTIFIER ${directory} group)
  set_source_files_properties(${unity_sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_include_directories(speedirt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
target_compile_features(speedirt PUBLIC cxx_std_20)
target_link_libraries(speedirt PRIVATE $<BUILD_INTERFACE:speedirt_settings>)
if(OpenMP_CXX_FOUND)
  target_link_libraries(speedirt PRIVATE OpenMP::OpenMP_CXX)
endif()

# The vector code, once for each instruction set. Each dispatch.cpp selects among them at run time.
set(xsimd_namespace xsimd=speedirt_xsimd) # as with Eigen
set_source_files_properties(cpp/src/kernel/dispatch.cpp PROPERTIES COMPILE_DEFINITIONS ${xsimd_namespace})
function(add_simd_backend name)
  file(GLOB vector_sources CONFIGURE_DEPENDS cpp/src/kernel/vector/*.cpp cpp/src/mcmc/gibbs/vector/*.cpp)
  add_library(speedirt_${name} OBJECT ${vector_sources})
  target_compile_definitions(speedirt_${name} PRIVATE SPEEDIRT_LEVEL=${name} ${xsimd_namespace})
  target_compile_options(speedirt_${name} PRIVATE ${ARGN})
  target_link_libraries(speedirt_${name} PRIVATE speedirt_settings)
  target_sources(speedirt PRIVATE $<TARGET_OBJECTS:speedirt_${name}>)
endfunction()
# This queries the compiler, because macOS and Windows cross-compile without changing CMAKE_SYSTEM_PROCESSOR.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64) || defined(_M_ARM64EC)
  #error
  #endif
  int main() {}" SPEEDIRT_X86)
if(SPEEDIRT_X86)
  target_compile_definitions(speedirt PRIVATE SPEEDIRT_X86)
endif()
if(NOT SPEEDIRT_X86)
  add_simd_backend(baseline)
elseif(MSVC)
  add_simd_backend(baseline)
  add_simd_backend(avx2 /arch:AVX2)
  add_simd_backend(avx512 /arch:AVX512)
else()
  # Each backend keeps its width under a host's -march. The wide ones are always optimised: a shared function
  # that was not inlined could be the copy that the linker keeps for the baseline code.
  set(force_inlining $<$<CONFIG:Debug,MinSizeRel>:-O2>)
  add_simd_backend(baseline -mno-avx)
  add_simd_backend(avx2 ${force_inlining} -mavx2 -mfma -mno-avx512f)
  add_simd_backend(avx512 ${force_inlining} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()

if(SPEEDIRT_INSTALL)
  include(cpp/cmake/install.cmake)
endif()

if(SPEEDIRT_PYTHON)
  find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  target_link_libraries(_core PRIVATE speedirt speedirt_settings)
  set_target_properties(_core PROPERTIES UNITY_BUILD ${SPEEDIRT_UNITY})
  if(APPLE) # conda-forge's libomp is found through an rpath
    set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS _core DESTINATION speedirt COMPONENT python EXCLUDE_FROM_ALL)
endif()

if(SPEEDIRT_TESTS)
  enable_testing()
  find_package(doctest REQUIRED)
  find_package(Threads REQUIRED)
  file(GLOB tests CONFIGURE_DEPENDS cpp/tests/*.cpp)
  add_executable(speedirt_tests ${tests})
  target_link_libraries(speedirt_tests PRIVATE speedirt speedirt_settings doctest::doctest Threads::Threads)
  add_test(NAME core COMMAND speedirt_tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_executable(speedirt_bench EXCLUDE_FROM_ALL bench/core.cpp)
  target_link_libraries(speedirt_bench PRIVATE speedirt speedirt_settings)
endif()
