add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
set_tests_properties(install PROPERTIES TIMEOUT 300)
add_test(NAME exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports $<TARGET_FILE:smelt>)
