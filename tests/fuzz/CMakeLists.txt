file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS *.c)
list(FILTER FUZZ_SOURCES EXCLUDE REGEX "/main_[a-z]+\\.c$")
add_link_options(LINKER:--wrap=pthread_create,--wrap=pthread_join,--wrap=pthread_setname_np)

add_executable(fuzz-replay main_replay.c ${FUZZ_SOURCES})
target_link_libraries(fuzz-replay PRIVATE core)
set_target_properties(fuzz-replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# This one needs clang, and SHERD_SANITIZE with fuzzer-no-link: see scripts/fuzz.
add_executable(fuzz EXCLUDE_FROM_ALL main_libfuzzer.c ${FUZZ_SOURCES})
target_link_libraries(fuzz PRIVATE core)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
