find_path(SMELT_PROTOZERO protozero/pbf_reader.hpp REQUIRED)

# The code is compiled in batches, which is quicker. The second target is not built: it gives clang-tidy and editors a
# command for each file.
foreach(target smelt_graph smelt_graph_files)
  smelt_layer(${target} *.cpp generate/*.cpp onnx/*.cpp operators/*.cpp plan/*.cpp)
  target_include_directories(${target} SYSTEM PRIVATE ${SMELT_PROTOZERO})
  target_compile_options(${target} PRIVATE -Os -fno-delete-null-pointer-checks ${sanitize_flags})
endforeach()
set_target_properties(smelt_graph PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
set_target_properties(smelt_graph_files PROPERTIES EXCLUDE_FROM_ALL ON)

file(GLOB graph_kernels CONFIGURE_DEPENDS kernels/*.metal)
smelt_embed(smelt_graph graphKernels ${graph_kernels})
target_link_libraries(smelt PRIVATE smelt_graph)
