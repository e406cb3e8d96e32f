# Runs before a language is enabled, which would otherwise get Darwin's rules.
if(APPLE)
  unset(APPLE)
  set(CMAKE_SYSTEM_NAME ${CMAKE_HOST_SYSTEM_NAME})
  set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_HOST_SYSTEM_PROCESSOR})
endif()
