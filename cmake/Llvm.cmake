# Clang and LLVM as static archives. Their own CMake packages would pull in shared libraries (libLLVM, Z3, libxml2)
# that libsmelt.so must not depend on.
find_program(SMELT_LLVM_CONFIG NAMES llvm-config-22 REQUIRED)
foreach(directory includedir libdir bindir)
  execute_process(COMMAND ${SMELT_LLVM_CONFIG} --${directory} OUTPUT_VARIABLE llvm_${directory}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
execute_process(
  COMMAND ${SMELT_LLVM_CONFIG} --link-static --libfiles x86codegen x86asmparser nvptxcodegen orcjit passes linker
          option coverage lto frontendopenmp frontendhlsl frontenddriver windowsdriver
  OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)
foreach(name CodeGen Frontend Driver Options Serialization Parse Sema APINotes AnalysisLifetimeSafety Analysis
        ASTMatchers Edit AST Lex Basic Support)
  list(APPEND clang_archives ${llvm_libdir}/libclang${name}.a)
endforeach()
find_package(ZLIB REQUIRED)
find_library(SMELT_ZSTD_ARCHIVE libzstd.a REQUIRED) # a wheel may count on zlib, but not on this
find_file(SMELT_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc REQUIRED)

add_library(smelt_llvm INTERFACE)
target_include_directories(smelt_llvm SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(smelt_llvm INTERFACE ${clang_archives} ${llvm_archives} ZLIB::ZLIB ${SMELT_ZSTD_ARCHIVE}
                                           ${CMAKE_DL_LIBS})
target_link_options(smelt_llvm INTERFACE LINKER:--gc-sections)

# Makes the linker send Clang's calls to the members that src/compiler/msl/sema_hooks.cpp names through that file.
set(hooks_source ${PROJECT_SOURCE_DIR}/src/compiler/msl/sema_hooks.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${hooks_source})
file(READ ${hooks_source} hooks_text)
string(REGEX REPLACE "\"[ \n]+\"" "" hooks_text "${hooks_text}")
string(REGEX MATCHALL "_ZN5clang[A-Za-z0-9_]+" hooked_symbols "${hooks_text}")
# And LLVM's folding of constants through src/compiler/msl/constant_shifts.cpp.
list(APPEND hooked_symbols _ZN4llvm29ConstantFoldBinaryInstructionEjPNS_8ConstantES1_)
list(TRANSFORM hooked_symbols PREPEND "LINKER:--wrap=")
target_link_options(smelt_llvm INTERFACE ${hooked_symbols})
