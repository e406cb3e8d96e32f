# Answers find_package(metal-cpp). The kit's compilers already know the headers.
set(metal-cpp_INCLUDE_DIRS ${CMAKE_CURRENT_LIST_DIR}/include)
set(metal-cpp_LIBRARIES metal-cpp::metal-cpp)
foreach(target metal-cpp metal-cpp::metal-cpp)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES ${CMAKE_CURRENT_LIST_DIR}/frameworks/libMetal.so
                                               INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()
endforeach()
