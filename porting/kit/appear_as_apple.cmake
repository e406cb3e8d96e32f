# Runs at the end of each project(). CMake has then chosen Linux's rules for compiling and linking, so the variables
# below change only what the project's own tests of the platform see.
if(NOT APPLE)
  enable_language(C CXX) # a language that is enabled later would get Darwin's rules
  set(APPLE 1)
  set(CMAKE_SYSTEM_NAME ${SMELT_SYSTEM_NAME})
  if(SMELT_SYSTEM_PROCESSOR)
    set(CMAKE_SYSTEM_PROCESSOR ${SMELT_SYSTEM_PROCESSOR})
  endif()
endif()
if(SMELT_OWN_PROJECT_INCLUDE)
  include(${SMELT_OWN_PROJECT_INCLUDE})
endif()
