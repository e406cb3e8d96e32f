# Builds a CMake project that was written for a Mac against Smelt. `smelt env` selects this file.
set(SMELT_SYSTEM_NAME Darwin CACHE STRING "What the project sees as CMAKE_SYSTEM_NAME: Darwin, iOS or Linux")
set(SMELT_SYSTEM_PROCESSOR "" CACHE STRING "What the project sees as CMAKE_SYSTEM_PROCESSOR; empty for the truth")
set(CMAKE_OSX_DEPLOYMENT_TARGET "" CACHE STRING "Accepted for projects that read it")

set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/cc)
set(CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/c++)
list(APPEND CMAKE_LIBRARY_PATH ${CMAKE_CURRENT_LIST_DIR}/frameworks)
list(APPEND CMAKE_PROGRAM_PATH ${CMAKE_CURRENT_LIST_DIR}/bin)

# Projects download metal-cpp under one of these names.
foreach(name METAL_CPP METAL-CPP METALCPP)
  set(FETCHCONTENT_SOURCE_DIR_${name} ${CMAKE_CURRENT_LIST_DIR}/include CACHE PATH "Smelt's headers")
endforeach()

get_property(smelt_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT smelt_in_try_compile AND NOT SMELT_SYSTEM_NAME STREQUAL Linux)
  if(NOT DEFINED SMELT_OWN_PROJECT_INCLUDE)
    set(SMELT_OWN_PROJECT_INCLUDE "${CMAKE_PROJECT_INCLUDE}")
  endif()
  set(CMAKE_PROJECT_INCLUDE ${CMAKE_CURRENT_LIST_DIR}/appear_as_apple.cmake)
endif()
