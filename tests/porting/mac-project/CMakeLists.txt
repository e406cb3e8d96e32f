# Knows nothing of Smelt, and has the habits of build files that only ever ran on a Mac.
cmake_minimum_required(VERSION 3.24)
project(springs CXX)
if(NOT APPLE OR NOT CMAKE_SYSTEM_NAME STREQUAL Darwin)
  message(FATAL_ERROR "This needs a Mac")
endif()
execute_process(COMMAND xcrun -sdk macosx --show-sdk-version OUTPUT_VARIABLE sdk COMMAND_ERROR_IS_FATAL ANY)
if(sdk VERSION_LESS 14)
  message(FATAL_ERROR "The SDK is too old")
endif()

include(FetchContent)
FetchContent_Declare(metal_cpp URL ${PROJECT_SOURCE_DIR}/absent.zip DOWNLOAD_EXTRACT_TIMESTAMP ON)
FetchContent_MakeAvailable(metal_cpp)

add_custom_command(
  OUTPUT default.metallib
  COMMAND xcrun -sdk macosx metal -mmacosx-version-min=${CMAKE_OSX_DEPLOYMENT_TARGET} -I ${PROJECT_SOURCE_DIR} -c
          ${PROJECT_SOURCE_DIR}/shaders/pull.metal
  COMMAND xcrun -sdk macosx metallib pull.air -o default.metallib
  VERBATIM)

find_library(METAL Metal REQUIRED)
add_executable(springs main.cc default.metallib)
set_target_properties(springs PROPERTIES CXX_STANDARD 17)
target_include_directories(springs PRIVATE metal-cpp ${metal_cpp_SOURCE_DIR})
target_compile_options(springs PRIVATE -Wall -Wextra -Werror -stdlib=libc++ -fno-objc-arc)
target_link_options(springs PRIVATE LINKER:-dead_strip)
target_link_libraries(springs PRIVATE ${METAL} "-framework Foundation" objc)
install(TARGETS springs)
install(FILES ${PROJECT_BINARY_DIR}/default.metallib TYPE BIN)
