file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_pipeline STATIC ${sources})
target_link_libraries(offramp_pipeline PUBLIC offramp_engine offramp_controller offramp_proto)
set_source_files_properties(sample.c PROPERTIES
  COMPILE_DEFINITIONS SAMPLE_PHOTO="${CMAKE_CURRENT_SOURCE_DIR}/sample.jpg"
  OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/sample.jpg)
