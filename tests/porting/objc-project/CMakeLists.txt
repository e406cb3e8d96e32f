# An Objective-C project that knows nothing of Smelt. It enables languages late, and embeds its shader.
cmake_minimum_required(VERSION 3.24)
project(scale C)
enable_language(OBJC ASM)
add_subdirectory(names)
if(NOT APPLE)
  message(FATAL_ERROR "This needs a Mac")
endif()

file(WRITE ${PROJECT_BINARY_DIR}/shader.s "
.section __DATA,__shader
.globl _shader_start, _shader_end
_shader_start: .incbin \"${PROJECT_SOURCE_DIR}/_shader_start.metal\"
_shader_end:
")
add_executable(scale main.m ${PROJECT_BINARY_DIR}/shader.s)
target_compile_options(scale PRIVATE $<$<COMPILE_LANGUAGE:OBJC>:-fobjc-arc -Wall -Wextra -Werror>)
find_library(ACCELERATE Accelerate REQUIRED)
target_link_libraries(scale PRIVATE names ${ACCELERATE} "-framework Foundation")
