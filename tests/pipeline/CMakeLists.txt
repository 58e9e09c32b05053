offramp_add_tests(offramp_profiler)

# The Python tests drive it.
add_executable(decode_image decode_image.c)
set_target_properties(decode_image PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(decode_image PRIVATE offramp_profiler)
