cmake_minimum_required(VERSION 3.21)
project(embed LANGUAGES CXX)

set(SPEEDIRT_SOURCE "" CACHE PATH "A clone of speedirt to compile, in place of an installed library")
if(SPEEDIRT_SOURCE)
  add_subdirectory(${SPEEDIRT_SOURCE} speedirt)
else()
  find_package(speedirt REQUIRED)
endif()

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE speedirt::speedirt)
