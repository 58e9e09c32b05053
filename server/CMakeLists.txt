pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET gnutls libmicrohttpd libmosquitto libnghttp2 sqlite3)

file(GLOB sources CONFIGURE_DEPENDS access/*.c api/*.c compat/*.c grpc/*.c http/*.c mqtt/*.c node/*.c store/*.c web/*.c
  peers/*.c streams/*.c)
add_library(offramp_server STATIC ${sources})
target_link_libraries(offramp_server PUBLIC offramp_pipeline offramp_video PRIVATE offramp_client PkgConfig::SERVER_DEPS)

# The dashboard's files go into the program as they are.
file(GLOB assets CONFIGURE_DEPENDS web/static/*.css web/static/*.html web/static/*.js web/static/*.svg)
foreach(path ${assets})
  get_filename_component(name ${path} NAME)
  string(MAKE_C_IDENTIFIER asset_${name} symbol)
  string(APPEND asset_list " X(${symbol}, \"${name}\", \"${path}\")")
endforeach()
file(CONFIGURE OUTPUT web/asset_list.h CONTENT "#define FOR_EACH_ASSET(X)${asset_list}\n")
set_source_files_properties(web/assets.c PROPERTIES OBJECT_DEPENDS "${assets}")
