file(GLOB sources CONFIGURE_DEPENDS *.mm)
smelt_add_tests(objc ${sources})
target_link_libraries(test-objc PRIVATE smelt_objc_flags)
set_target_properties(test-objc PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
list(FILTER sources EXCLUDE REGEX "/manual_test\\.mm$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fobjc-arc)

add_test(NAME objc-selectors COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/every-method-has-a-selector $<TARGET_FILE:smelt>
         "$<FILTER:$<TARGET_OBJECTS:smelt_objc_classes>,INCLUDE,/metal/metal\\.mm>")
