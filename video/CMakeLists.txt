pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat libavcodec libavutil libswscale)

# The name has the version, so that a program never loads another version's module.
set(module_name video-${PROJECT_VERSION})
file(RELATIVE_PATH folder_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/offramp)

file(GLOB sources CONFIGURE_DEPENDS module/*.c)
add_library(offramp_video_module MODULE ${sources})
target_link_libraries(offramp_video_module PRIVATE PkgConfig::FFMPEG m)
set_target_properties(offramp_video_module PROPERTIES PREFIX "" OUTPUT_NAME ${module_name}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${folder_from_program})
install(TARGETS offramp_video_module DESTINATION ${CMAKE_INSTALL_LIBDIR}/offramp)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(offramp_video STATIC ${sources})
target_compile_definitions(offramp_video PRIVATE MODULE_FROM_PROGRAM="${folder_from_program}/${module_name}.so")
target_link_libraries(offramp_video PUBLIC offramp_engine PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(offramp_video offramp_video_module)
