file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_base STATIC ${sources})
target_link_libraries(offramp_base PUBLIC m)
