# smelt_device_test(NAME COMMAND...) runs a program as a test on each kind of device. Exit status 77 means that the
# device is absent, which only a GPU may be.
function(smelt_device_test name)
  foreach(device cpu cuda)
    add_test(NAME ${name}/${device} COMMAND ${ARGN})
    set_tests_properties(${name}/${device} PROPERTIES TIMEOUT 300
                         ENVIRONMENT "SMELT_DEVICE=${device};SMELT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
  endforeach()
  set_tests_properties(${name}/cuda PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
