smelt_add_tests(sanitizer sanitizer_test.cpp kernels_test.cpp hazards_test.cpp command_test.cpp ../cli/command.cpp)
add_dependencies(test-sanitizer smelt_cli)
target_compile_definitions(test-sanitizer PRIVATE SMELT_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
