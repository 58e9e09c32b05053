pkg_check_modules(ENGINE_DEPS REQUIRED IMPORTED_TARGET jansson libprotobuf-c libturbojpeg spng libwebp)

file(GLOB sources CONFIGURE_DEPENDS graph/*.c model/*.c onnx/*.c ops/*.c runtime/*.c vision/*.c)
add_library(offramp_engine STATIC ${sources})
target_link_libraries(offramp_engine PUBLIC offramp_base PkgConfig::ENGINE_DEPS yuv Threads::Threads m)
