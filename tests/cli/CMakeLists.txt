smelt_add_tests(cli command.cpp compile_test.cpp npy_test.cpp run_test.cpp timing_test.cpp)
target_link_libraries(test-cli PRIVATE smelt_arrays)
add_dependencies(test-cli smelt_cli)
