file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(offramp ${sources})
target_link_libraries(offramp PRIVATE offramp_profiler offramp_server)
install(TARGETS offramp)
