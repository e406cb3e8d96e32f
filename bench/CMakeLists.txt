add_executable(smelt-bench main.cpp report.cpp workloads.cpp smelt_runner.cpp cpu_peers.cpp cuda_peers.cpp)
target_link_libraries(smelt-bench PRIVATE smelt smelt_support smelt_chart nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
smelt_embed(smelt-bench benchmarkSources ${kernels})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded_benchmarkSources.cpp
                            PROPERTIES COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/sources.hpp")

smelt_device_test(bench.quick smelt-bench --quick --no-peers)
