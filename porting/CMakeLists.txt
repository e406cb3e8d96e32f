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
# The first few are Smelt's. Compute programs link the others out of habit, and call nothing in them.
foreach(name Metal Foundation CoreFoundation QuartzCore objc dispatch System MetalKit CoreGraphics AppKit Cocoa IOKit
             IOSurface CoreServices Security SystemConfiguration)
  smelt_add_to_kit(framework.ld frameworks/lib${name}.so)
endforeach()
smelt_add_to_kit(accelerate/framework.ld frameworks/libAccelerate.so)

add_library(smelt_vdsp STATIC accelerate/fourier.cpp accelerate/vectors.cpp)
target_include_directories(smelt_vdsp SYSTEM PRIVATE ${kit}/include)
target_compile_options(smelt_vdsp PRIVATE -fno-exceptions)
set_target_properties(smelt_vdsp PROPERTIES OUTPUT_NAME vDSP ARCHIVE_OUTPUT_DIRECTORY ${kit}/frameworks)
install(TARGETS smelt_vdsp ARCHIVE DESTINATION lib/smelt/frameworks)

# Cargo remembers what a wrapper said of the platform, so the one that says otherwise needs a name of its own.
add_library(smelt_rust OBJECT rust/main.cpp rust/shadow.cpp rust/translate.cpp)
target_link_libraries(smelt_rust PUBLIC smelt_support)
foreach(name rustc-wrapper rustc-wrapper-macos)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE smelt_rust)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${kit}/bin)
  install(TARGETS ${name} RUNTIME DESTINATION lib/smelt/bin)
endforeach()
add_dependencies(smelt_cli smelt_vdsp rustc-wrapper rustc-wrapper-macos)

# The kit has its own copy of the API's headers: it must come first in the search path, and /usr/include cannot.
function(smelt_add_headers_to_kit folder)
  foreach(header ${ARGN})
    cmake_path(GET header PARENT_PATH parent)
    file(MAKE_DIRECTORY ${kit}/include/${parent})
    file(CREATE_LINK ${folder}/${header} ${kit}/include/${header} SYMBOLIC)
    install(FILES ${folder}/${header} DESTINATION lib/smelt/include/${parent})
  endforeach()
endfunction()

foreach(name Foundation Metal QuartzCore smelt) # each must be a folder, or links would be made among the sources
  if(IS_SYMLINK ${kit}/include/${name})
    file(REMOVE ${kit}/include/${name})
  endif()
endforeach()
foreach(folder ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src/objc/include)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.h ${folder}/*.hpp)
  smelt_add_headers_to_kit(${folder} ${headers})
endforeach()
smelt_add_headers_to_kit(${PROJECT_BINARY_DIR}/src/objc/include Metal/MTLNames.h Metal/MTLClasses.h)
# Programs also import one class's header.
file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/Metal/MTL*.hpp)
foreach(header ${headers})
  cmake_path(REPLACE_EXTENSION header h)
  smelt_add_to_kit(one-metal-class.h include/${header})
endforeach()
install(FILES SmeltMetallib.cmake DESTINATION lib/cmake/Smelt)
