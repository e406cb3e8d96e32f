# smelt_add_metallib(TARGET SOURCES file... [OUTPUT file] [INCLUDE_DIRECTORIES dir...] [OPTIONS flag...])
# adds a target that compiles and links Metal sources. OUTPUT defaults to default.metallib in the folder of the
# current executables, where newDefaultLibrary() looks.
function(smelt_add_metallib target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES;INCLUDE_DIRECTORIES;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "smelt_add_metallib(${target} ${ARGN}): list the .metal files after SOURCES")
  endif()
  set(metal ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../smelt/bin/metal)
  if(NOT arg_OUTPUT)
    cmake_path(APPEND CMAKE_RUNTIME_OUTPUT_DIRECTORY default.metallib OUTPUT_VARIABLE arg_OUTPUT)
  endif()
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_VARIABLE output)
  cmake_path(GET output PARENT_PATH output_folder)
  set(objects_folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.air)

  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND arg_OPTIONS -I${folder})
  endforeach()
  set(objects "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM name)
    list(LENGTH objects index) # sources in different folders may share a name
    set(object ${objects_folder}/${index}-${name}.air)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_COMMAND} -E make_directory ${objects_folder}
      COMMAND ${metal} ${arg_OPTIONS} -c ${source} -o ${object} -MD -MF ${object}.d
      DEPENDS ${source}
      DEPFILE ${object}.d
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${output_folder}
    COMMAND ${metal} ${objects} -o ${output}
    DEPENDS ${objects}
    VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${output})
endfunction()
