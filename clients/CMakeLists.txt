pkg_check_modules(CLIENT_DEPS REQUIRED IMPORTED_TARGET libcurl>=7.87)

file(GLOB sources CONFIGURE_DEPENDS c/*.c)
add_library(offramp_client STATIC ${sources})
target_link_libraries(offramp_client PUBLIC offramp_proto PRIVATE PkgConfig::CLIENT_DEPS)

pkg_check_modules(CTL_DEPS REQUIRED IMPORTED_TARGET gnutls libcurl)

file(GLOB sources CONFIGURE_DEPENDS ctl/*.c ctl/apply/*.c)
add_executable(offrampctl ${sources})
target_link_libraries(offrampctl PRIVATE offramp_client offramp_controller PkgConfig::CTL_DEPS)
install(TARGETS offrampctl)
