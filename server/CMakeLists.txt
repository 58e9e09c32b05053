pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET gnutls libmicrohttpd libnghttp2 sqlite3)

file(GLOB sources CONFIGURE_DEPENDS api/*.c compat/*.c grpc/*.c http/*.c node/*.c store/*.c)
add_library(offramp_server STATIC ${sources})
target_link_libraries(offramp_server PUBLIC offramp_pipeline PRIVATE PkgConfig::SERVER_DEPS)
