# smelt_example(NAME ARGUMENTS...) builds example-NAME, and runs it with ARGUMENTS as a test on every device.
function(smelt_example name)
  string(REPLACE "-" "_" file ${name})
  add_executable(example-${name} ${file}.cpp)
  target_link_libraries(example-${name} PRIVATE Smelt::smelt Threads::Threads)
  smelt_device_test(example.${name} example-${name} ${ARGN})
endfunction()

smelt_example(matmul 200)
smelt_example(matmul-mistake 200)
smelt_example(copy 1000)
smelt_example(streams)
smelt_example(experts 256)
smelt_example(nd-range 40)
