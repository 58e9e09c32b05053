pkg_check_modules(ENGINE_DEPS REQUIRED IMPORTED_TARGET jansson libprotobuf-c libjpeg spng libwebp)

find_program(PROTOC_C protoc-c REQUIRED)
set(onnx_schema ${CMAKE_CURRENT_BINARY_DIR}/onnx/schema.pb-c)
add_custom_command(OUTPUT ${onnx_schema}.c ${onnx_schema}.h DEPENDS onnx/schema.proto
  COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR} engine/onnx/schema.proto)

file(GLOB sources CONFIGURE_DEPENDS graph/*.c heads/*.c model/*.c onnx/*.c ops/*.c runtime/*.c vision/*.c)
add_library(offramp_engine STATIC ${sources} ${onnx_schema}.c)
target_link_libraries(offramp_engine PUBLIC offramp_base PkgConfig::ENGINE_DEPS Threads::Threads m)
add_subdirectory(kernels)
