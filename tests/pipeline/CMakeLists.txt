offramp_add_tests(offramp_profiler)

# The Python tests drive these.
foreach(driver decode_image detect_images interrupt_run)
  add_executable(${driver} ${driver}.c)
  set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${driver} PRIVATE offramp_profiler)
endforeach()
