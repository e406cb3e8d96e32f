find_path(SMELT_PROTOZERO protozero/pbf_reader.hpp REQUIRED)

smelt_layer(smelt_graph *.cpp operators/*.cpp)
target_include_directories(smelt_graph SYSTEM PRIVATE ${SMELT_PROTOZERO})
# This code makes kernels and is never in a loop of theirs, so it is built for size, and in batches, which is quicker.
target_compile_options(smelt_graph PRIVATE -Os -fno-delete-null-pointer-checks ${sanitize_flags})
set_target_properties(smelt_graph PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
file(GLOB graph_kernels CONFIGURE_DEPENDS kernels/*.metal)
smelt_embed(smelt_graph graphKernels ${graph_kernels})
target_link_libraries(smelt PRIVATE smelt_graph)
