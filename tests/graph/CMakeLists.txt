file(GLOB sources CONFIGURE_DEPENDS *.cpp)
smelt_add_tests(graph ${sources} ../cli/command.cpp)
target_link_libraries(test-graph PRIVATE smelt_arrays)
add_dependencies(test-graph smelt_cli)
set_source_files_properties(node_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            SMELT_PASSING_NODES="${CMAKE_CURRENT_SOURCE_DIR}/passing_nodes.txt")

# So that a machine without a GPU tests the GPU's kernels too.
add_test(NAME graph-gpu-kernels COMMAND test-graph --gtest_brief=1
         --gtest_filter=*.Multiplies*Matrices/cpu:*.Convolves/cpu:*.ReducesLongRows/cpu)
set_tests_properties(graph-gpu-kernels PROPERTIES ENVIRONMENT "SMELT_TEST_GRAPH_STYLE=gpu;SMELT_TEST_PTX=1" TIMEOUT 900)
