# test-threads is the runtime and its tests in one program, under ThreadSanitizer. It shares the compiler's objects
# with the library, which a second build folder could not.
get_target_property(host_sources smelt_host SOURCES)
list(FILTER host_sources EXCLUDE REGEX "devices/cpu/calls.cpp")

add_executable(test-threads ${host_sources} ../src/support/workers.cpp ${support_sources} api/buffer_test.cpp api/event_test.cpp
                            api/queue_test.cpp api/run_ahead_test.cpp api/shared_memory_test.cpp api/stress_test.cpp
                            $<FILTER:$<TARGET_OBJECTS:smelt_host>,INCLUDE,devices/cpu/calls.cpp>
                            $<TARGET_OBJECTS:smelt_front_end> $<TARGET_OBJECTS:smelt_compiler>
                            $<TARGET_OBJECTS:smelt_interpreter> $<TARGET_OBJECTS:smelt_embedded>)
target_include_directories(test-threads PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test-threads PRIVATE smelt_support $<LINK_ONLY:smelt_llvm> GTest::gtest nlohmann_json::nlohmann_json)
target_compile_options(test-threads PRIVATE -O0 -gline-tables-only -fsanitize=thread -fno-delete-null-pointer-checks)
target_link_options(test-threads PRIVATE -fsanitize=thread LINKER:--build-id=fast)
set_target_properties(test-threads PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_test(NAME threads COMMAND test-threads --gtest_brief=1 --gtest_filter=*/cpu)
add_test(NAME threads-delayed COMMAND test-threads --gtest_brief=1 --gtest_filter=*/cpu-Stress*:SharedMemory*)
set_tests_properties(threads threads-delayed PROPERTIES TIMEOUT 900)
set_tests_properties(threads-delayed PROPERTIES ENVIRONMENT SMELT_TEST_DELAYED=1)
