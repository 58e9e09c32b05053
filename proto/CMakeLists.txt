pkg_check_modules(PROTO_DEPS REQUIRED IMPORTED_TARGET jansson libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT offramp.pb-c.c offramp.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} offramp.proto
  DEPENDS offramp.proto)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_proto STATIC ${sources} offramp.pb-c.c)
target_link_libraries(offramp_proto PUBLIC offramp_base PkgConfig::PROTO_DEPS m)
