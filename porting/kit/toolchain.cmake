# Builds a CMake project that was written for a Mac against Smelt. `smelt env` selects this file.
set(SMELT_SYSTEM_NAME Darwin CACHE STRING "What the project sees as CMAKE_SYSTEM_NAME: Darwin, iOS or Linux")
set(SMELT_SYSTEM_PROCESSOR "" CACHE STRING "What the project sees as CMAKE_SYSTEM_PROCESSOR; empty for the truth")
set(CMAKE_OSX_DEPLOYMENT_TARGET "" CACHE STRING "Accepted for projects that read it")
set(SMELT_KIT ${CMAKE_CURRENT_LIST_DIR})

set(CMAKE_C_COMPILER ${SMELT_KIT}/bin/cc)
set(CMAKE_OBJC_COMPILER ${SMELT_KIT}/bin/cc)
set(CMAKE_CXX_COMPILER ${SMELT_KIT}/bin/c++)
set(CMAKE_OBJCXX_COMPILER ${SMELT_KIT}/bin/c++)
list(APPEND CMAKE_LIBRARY_PATH ${SMELT_KIT}/frameworks)
list(APPEND CMAKE_PROGRAM_PATH ${SMELT_KIT}/bin)

# Projects find or download metal-cpp under one of these names.
foreach(name METAL_CPP METAL-CPP METALCPP)
  set(FETCHCONTENT_SOURCE_DIR_${name} ${SMELT_KIT}/include CACHE PATH "Smelt's headers")
endforeach()
set(metal-cpp_DIR ${SMELT_KIT} CACHE PATH "Smelt's headers")

get_property(smelt_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT smelt_in_try_compile AND NOT SMELT_SYSTEM_NAME STREQUAL Linux)
  if(NOT DEFINED SMELT_OWN_PROJECT_INCLUDE)
    set(SMELT_OWN_PROJECT_INCLUDE "${CMAKE_PROJECT_INCLUDE}")
    set(SMELT_OWN_PROJECT_INCLUDE_BEFORE "${CMAKE_PROJECT_INCLUDE_BEFORE}")
  endif()
  set(CMAKE_PROJECT_INCLUDE ${SMELT_KIT}/appear_as_apple.cmake)
  set(CMAKE_PROJECT_INCLUDE_BEFORE ${SMELT_KIT}/before_project.cmake)
endif()
