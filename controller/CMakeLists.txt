file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_controller STATIC ${sources})
target_link_libraries(offramp_controller PUBLIC offramp_base m)
