smelt_add_tests(sanitizer CPU_ONLY sanitizer_test.cpp kernels_test.cpp hazards_test.cpp command_test.cpp
                hosts_test.cpp ../cli/command.cpp)
add_dependencies(test-sanitizer smelt_cli sanitizer-hosts)
target_compile_definitions(test-sanitizer PRIVATE SMELT_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")

file(GLOB hosts CONFIGURE_DEPENDS hosts/*.cpp hosts/*.mm)
add_executable(sanitizer-hosts ${hosts})
target_link_libraries(sanitizer-hosts PRIVATE Smelt::smelt smelt_objc_flags Threads::Threads)
target_compile_options(sanitizer-hosts PRIVATE -O0 -g)
set_target_properties(sanitizer-hosts PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)

# No false alarm: correct programs pass with warnings taken as errors.
function(smelt_add_quiet_run name program)
  add_test(NAME sanitizer.quiet.${name} COMMAND smelt_cli check --warnings-as-errors -- $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(sanitizer.quiet.${name} PROPERTIES TIMEOUT 300
                       ENVIRONMENT "SMELT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;SMELT_TEST_PARENT=1")
endfunction()
smelt_add_quiet_run(bench smelt-bench-checking quick)
smelt_add_quiet_run(matmul example-matmul 72)
smelt_add_quiet_run(copy example-copy 100)
smelt_add_quiet_run(streams example-streams)
smelt_add_quiet_run(experts example-experts 64)
smelt_add_quiet_run(nd-range example-nd-range 40)
smelt_add_quiet_run(graph test-graph --gtest_filter=GraphExecutor.TakesAny*/cpu)
