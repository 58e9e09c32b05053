add_library(kernel_harness STATIC harness.c)
target_link_libraries(kernel_harness PUBLIC offramp_engine PkgConfig::CMOCKA)
offramp_add_tests(kernel_harness)
