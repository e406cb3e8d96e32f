# smelt_device_test(NAME COMMAND...) runs a program as a test on each kind of device. It is skipped only where the
# machine has no GPU.
function(smelt_device_test name)
  foreach(device cpu cuda)
    add_test(NAME ${name}/${device} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/on-device $<TARGET_FILE:smelt_cli> ${ARGN})
    set_tests_properties(${name}/${device} PROPERTIES TIMEOUT 300
                         ENVIRONMENT "SMELT_DEVICE=${device};SMELT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
  endforeach()
  set_tests_properties(${name}/cuda PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
