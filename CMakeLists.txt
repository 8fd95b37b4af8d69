cmake_minimum_required(VERSION 4.4)
project(sherd VERSION 0.1.0 LANGUAGES C)

# Clang builds only the fuzzers: see scripts/fuzz.
if(NOT (CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16)
   AND NOT (CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "sherd needs GCC 16 or later, but ${CMAKE_C_COMPILER} is ${CMAKE_C_COMPILER_ID} "
                      "${CMAKE_C_COMPILER_VERSION}. Name the compiler in CC, and delete ${PROJECT_BINARY_DIR}.")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions stay on in every build.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")

set(SHERD_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=: address,undefined or thread")
option(SHERD_TESTS "Build the unit tests" OFF)
option(SHERD_LTO "Optimise across files" ON)
option(SHERD_WERROR "Treat warnings as errors" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET liburing ck libxxhash luajit libmicrohttpd libssl libcrypto liblzf libisal)
find_library(MIMALLOC mimalloc REQUIRED)

add_compile_definitions(_GNU_SOURCE SHERD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wmissing-prototypes
                    -Wno-missing-field-initializers -ffp-contract=off)
# GCC rewrites the stores of some loops in the sorted set's tree with a null base address. If it also assumes that
# null is never used, link-time optimisation can conclude that they never happen.
add_compile_options(-fno-delete-null-pointer-checks)
add_link_options(-fno-delete-null-pointer-checks)
include_directories(${PROJECT_SOURCE_DIR})
set(CMAKE_COMPILE_WARNING_AS_ERROR ${SHERD_WERROR})
set(CMAKE_LINK_WARNING_AS_ERROR ${SHERD_WERROR})

if(SHERD_SANITIZE)
  # The sanitizers must see every allocation, so these builds use their malloc.
  add_compile_definitions(SHERD_SYSTEM_MALLOC)
  add_compile_options(-O1 -fsanitize=${SHERD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHERD_SANITIZE})
  set(MIMALLOC "")
elseif(SHERD_LTO)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

if(SHERD_SANITIZE STREQUAL "thread")
  # Concurrency Kit synchronises in assembly, which TSan cannot follow; this file annotates it instead.
  set_source_files_properties(shard/sync.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-DSHERD_TSAN")
  # Lua's errors unwind C frames, which must then leave TSan's record of the stack too.
  add_compile_options(-fexceptions)
endif()

file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS storage/*.c net/*.c shard/*.c server/*.c)
list(REMOVE_ITEM CORE_SOURCES ${PROJECT_SOURCE_DIR}/server/main.c)
add_library(core OBJECT ${CORE_SOURCES})
target_link_libraries(core PUBLIC ${MIMALLOC} PkgConfig::DEPS Threads::Threads m)

add_executable(sherd server/main.c)
target_link_libraries(sherd PRIVATE core)
include(deploy/package/package.cmake)

if(SHERD_TESTS)
  pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
  file(GLOB UNIT_SOURCES CONFIGURE_DEPENDS tests/unit/*.c)
  add_executable(unit-tests ${UNIT_SOURCES})
  target_compile_options(unit-tests PRIVATE -Wno-missing-prototypes)
  target_link_libraries(unit-tests PRIVATE core PkgConfig::CRITERION)
  add_subdirectory(tests/simulation)
  add_subdirectory(tests/fuzz)
  # Its test compiles it, without sanitizers. It is named here for the linter.
  add_library(shifted-clock MODULE EXCLUDE_FROM_ALL tests/harness/shifted_clock.c)
endif()

file(GLOB DRIVER_SOURCES CONFIGURE_DEPENDS perf/driver/*.c)
add_executable(load-driver EXCLUDE_FROM_ALL ${DRIVER_SOURCES})
target_link_libraries(load-driver PRIVATE ssl m)
