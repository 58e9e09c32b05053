pkg_check_modules(PROTO_DEPS REQUIRED IMPORTED_TARGET jansson libprotobuf-c yaml-0.1)
find_program(PROTOC_C protoc-c REQUIRED)

set(made ${CMAKE_CURRENT_BINARY_DIR})
set(protoc ${PROTOC_C} -I${CMAKE_CURRENT_SOURCE_DIR} -I${made})

file(READ standard/reflection_v1.proto reflection)
string(REPLACE "grpc.reflection.v1" "grpc.reflection.v1alpha" reflection "${reflection}")
file(CONFIGURE OUTPUT standard/reflection_v1alpha.proto CONTENT "${reflection}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS standard/reflection_v1.proto)

foreach(name offramp standard/descriptor standard/health standard/kserve standard/reflection_v1)
  add_custom_command(
    OUTPUT ${name}.pb-c.c ${name}.pb-c.h
    COMMAND ${protoc} --c_out=${made} ${name}.proto
    DEPENDS ${name}.proto)
  list(APPEND generated ${name}.pb-c.c)
endforeach()

# What reflection and the OpenAPI document describe.
set(served offramp.proto standard/health.proto standard/kserve.proto standard/reflection_v1.proto)
add_custom_command(
  OUTPUT schema.bin
  COMMAND ${protoc} --include_source_info --descriptor_set_out=schema.bin ${served}
          standard/reflection_v1alpha.proto
  DEPENDS ${served})
set_source_files_properties(schema.c PROPERTIES
  COMPILE_DEFINITIONS SCHEMA_FILE="${made}/schema.bin"
  OBJECT_DEPENDS ${made}/schema.bin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_proto STATIC ${sources} ${generated} schema.bin)
target_link_libraries(offramp_proto PUBLIC offramp_base PkgConfig::PROTO_DEPS m)
target_include_directories(offramp_proto PRIVATE ${made})
