pkg_check_modules(ENGINE_DEPS REQUIRED IMPORTED_TARGET jansson libprotobuf-c libjpeg spng libwebp)

find_program(PROTOC_C protoc-c REQUIRED)
set(onnx_schema ${CMAKE_CURRENT_BINARY_DIR}/onnx/schema.pb-c)
add_custom_command(OUTPUT ${onnx_schema}.c ${onnx_schema}.h DEPENDS onnx/schema.proto
  COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR} engine/onnx/schema.proto)

file(GLOB sources CONFIGURE_DEPENDS graph/*.c heads/*.c model/*.c onnx/*.c ops/*.c runtime/*.c vision/*.c)
add_library(offramp_engine STATIC ${sources} ${onnx_schema}.c)
target_link_libraries(offramp_engine PUBLIC offramp_base PkgConfig::ENGINE_DEPS Threads::Threads m)
add_subdirectory(kernels)
# Packing weights is most of a start, and only these options make vectors of its loops.
set_source_files_properties(graph/layer.c graph/tensor.c runtime/filter.c PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-trapping-math")

# The installed library. Offramp's own programs link the static one, because they also use its inner parts.
add_library(offramp_shared SHARED ${PROJECT_SOURCE_DIR}/base/fail.c)
target_link_libraries(offramp_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,offramp_engine>)
set_target_properties(offramp_shared PROPERTIES OUTPUT_NAME offramp VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The pkg-config file finds the rest from its own place, so any prefix will do.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(offramp.pc.in offramp.pc @ONLY)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/offramp)
install(TARGETS offramp_shared COMPONENT library)
install(FILES offramp.h DESTINATION ${headers} COMPONENT library)
install(FILES ${PROJECT_SOURCE_DIR}/base/status.h DESTINATION ${headers}/base COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/offramp.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
