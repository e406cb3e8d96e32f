# smelt_embed(TARGET FUNCTION FILES...) adds `std::span<const EmbeddedFile> smelt::FUNCTION()` to TARGET.
# Each file is known by its path below BASE, or by its bare name.
function(smelt_embed target function)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "BASE" "")
  set(blobs "")
  set(entries "")
  set(index 0)
  foreach(path ${arg_UNPARSED_ARGUMENTS})
    if(arg_BASE)
      file(RELATIVE_PATH name ${arg_BASE} ${path})
    else()
      get_filename_component(name ${path} NAME)
    endif()
    set(symbol smelt_${function}_${index})
    string(APPEND blobs "asm(R\"(.pushsection .rodata\n.balign 16\n${symbol}: .incbin \"${path}\"\n"
           "${symbol}_end: .byte 0\n.popsection)\");\n"
           "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp)
  # A compiler cache cannot see what .incbin reads, so the source includes a comment that changes with it.
  set(digests ${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}_digests.hpp)
  add_custom_command(OUTPUT ${digests} DEPENDS ${arg_UNPARSED_ARGUMENTS} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E sha256sum ${arg_UNPARSED_ARGUMENTS} | sed "s|^|// |" > ${digests})
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT "#include \"${digests}\"\n#include \"support/embedded.hpp\"\n${blobs}
std::span<const smelt::EmbeddedFile> smelt::${function}() {
  static const EmbeddedFile files[] = {\n${entries}  };
  return files;
}\n")
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${digests} SKIP_PRECOMPILE_HEADERS ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
