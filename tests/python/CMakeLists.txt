if(NOT TARGET smelt_python)
  add_test(NAME python COMMAND sh -c "echo 'Run python/make-environment, and build again.'; exit 77")
  set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

set(tools ${PROJECT_BINARY_DIR}/venv/bin)
smelt_device_test(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                  SMELT_MOCK_DRIVER=${PROJECT_BINARY_DIR}/tests/cli/mock ${tools}/python -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
# Pillow is the reference for the command's pictures.
smelt_device_test(cli-pictures ${CMAKE_COMMAND} -E env SMELT_COMMAND=$<TARGET_FILE:smelt_cli> ${tools}/python -m pytest -q
                  -p no:cacheprovider ${PROJECT_SOURCE_DIR}/tests/cli/test_pictures.py)
add_test(NAME python-lint COMMAND ${PROJECT_SOURCE_DIR}/python/lint ${PROJECT_BINARY_DIR})
add_test(NAME python-install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install ${PROJECT_BINARY_DIR})
