cmake_minimum_required(VERSION 3.25)
project(offramp VERSION 0.1.0 DESCRIPTION "Object detection within a budget" LANGUAGES C)

option(OFFRAMP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OFFRAMP_ENGINE_ONLY "Build only libofframp and its tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -DNDEBUG")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE OFFRAMP_VERSION="${PROJECT_VERSION}")
# Without contraction, the same source rounds the same way on every tier.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Werror -ffp-contract=off)
if(OFFRAMP_SANITIZE)
  add_compile_options(-O1 -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
enable_testing()

add_subdirectory(base)
add_subdirectory(engine)
add_subdirectory(tests)
