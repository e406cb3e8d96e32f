# The porting kit lies in lib/smelt, both in the build folder and when installed. It has no symbolic links once
# installed, since a wheel cannot hold them.
set(kit ${PROJECT_BINARY_DIR}/lib/smelt)

add_executable(smelt_metal metal/command_line.cpp metal/main.cpp)
set_target_properties(smelt_metal PROPERTIES OUTPUT_NAME metal RUNTIME_OUTPUT_DIRECTORY ${kit}/bin
                                             INSTALL_RPATH "$ORIGIN/../..")
target_compile_definitions(smelt_metal PRIVATE SMELT_VERSION="${PROJECT_VERSION}")
target_link_libraries(smelt_metal PRIVATE smelt smelt_support)
add_dependencies(smelt_cli smelt_metal)
install(TARGETS smelt_metal RUNTIME DESTINATION lib/smelt/bin)

# smelt_add_to_kit(SOURCE PATH) puts a file at PATH below the kit.
function(smelt_add_to_kit source path)
  configure_file(${source} ${kit}/${path} COPYONLY)
  cmake_path(GET path PARENT_PATH folder)
  if(folder STREQUAL bin)
    install(PROGRAMS ${kit}/${path} DESTINATION lib/smelt/bin)
  else()
    install(FILES ${kit}/${path} DESTINATION lib/smelt/${folder})
  endif()
endfunction()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kit kit/*)
foreach(path ${files})
  smelt_add_to_kit(kit/${path} ${path})
endforeach()
foreach(name c++ clang clang++ gcc g++)
  smelt_add_to_kit(kit/bin/cc bin/${name})
endforeach()
# The first three are Smelt's. Compute programs link the others out of habit, and call nothing in them.
foreach(name Metal Foundation QuartzCore MetalKit CoreGraphics CoreFoundation AppKit Cocoa)
  smelt_add_to_kit(framework.ld frameworks/lib${name}.so)
endforeach()

# The kit has its own copy of the API's headers: it must come first in the search path, and /usr/include cannot.
foreach(folder Foundation Metal QuartzCore smelt)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/${folder} ${kit}/include/${folder} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION lib/smelt/include)
install(FILES SmeltMetallib.cmake DESTINATION lib/cmake/Smelt)
