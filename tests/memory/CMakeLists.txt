add_executable(fail_allocations fail_allocations.c allocator.c)
set_target_properties(fail_allocations PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(fail_allocations PRIVATE offramp_pipeline)
# A region serves many requests from one block, so its own functions are wrapped too.
foreach(function malloc calloc realloc reallocarray aligned_alloc strdup mmap munmap
                 region_alloc region_copy region_string)
  target_link_options(fail_allocations PRIVATE LINKER:--wrap=${function})
endforeach()
