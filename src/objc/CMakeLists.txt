find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(generated_headers ${CMAKE_CURRENT_BINARY_DIR}/include/Metal/MTLNames.h
                      ${CMAKE_CURRENT_BINARY_DIR}/include/Metal/MTLClasses.h)
file(GLOB cpp_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/Metal/*.hpp)
add_custom_command(
  OUTPUT ${generated_headers} metal_methods.inc
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/metal/generate.py ${CMAKE_CURRENT_SOURCE_DIR}/metal/api.txt
          ${PROJECT_SOURCE_DIR}/include/Metal ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS metal/generate.py metal/api.txt ${cpp_headers})
add_custom_target(smelt_objc_headers DEPENDS ${generated_headers})

# What Objective-C++ in this build needs. Clang knows it by its extension.
add_library(smelt_objc_flags INTERFACE)
add_dependencies(smelt_objc_flags smelt_objc_headers)
target_include_directories(smelt_objc_flags SYSTEM INTERFACE include ${CMAKE_CURRENT_BINARY_DIR}/include)
target_compile_options(smelt_objc_flags INTERFACE -fobjc-runtime=macosx-10.15 -fblocks)
target_link_options(smelt_objc_flags INTERFACE LINKER:-z,nostart-stop-gc)

smelt_layer(smelt_objc *.cpp runtime/*.cpp dispatch/*.cpp)
smelt_layer(smelt_objc_classes foundation/*.mm metal/*.mm)
target_include_directories(smelt_objc_classes SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# A selector needs its parameters' names, whether or not the method uses them.
target_compile_options(smelt_objc_classes PRIVATE -Wno-unused-parameter)
foreach(target smelt_objc smelt_objc_classes)
  target_link_libraries(${target} PUBLIC smelt_objc_flags)
  target_compile_options(${target} PRIVATE -fno-delete-null-pointer-checks ${sanitize_flags})
  target_link_libraries(smelt PRIVATE ${target})
endforeach()
