add_executable(fill_log fill_log.c)
set_target_properties(fill_log PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(fill_log PRIVATE offramp_server)
