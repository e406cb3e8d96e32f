smelt_add_tests(porting host_compiler_test.cpp porting_test.cpp rust_test.cpp)
add_dependencies(test-porting smelt_cli)
add_test(NAME porting-projects COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-projects ${PROJECT_BINARY_DIR})
set_tests_properties(porting-projects PROPERTIES TIMEOUT 300)
