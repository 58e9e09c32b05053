pkg_check_modules(PROFILER_DEPS REQUIRED IMPORTED_TARGET expat)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_profiler STATIC ${sources})
target_link_libraries(offramp_profiler PUBLIC offramp_pipeline offramp_video PRIVATE PkgConfig::PROFILER_DEPS)
