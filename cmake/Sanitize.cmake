# Instruments the host side of the library, and the programs that link it. The compiler is left alone: it shares
# inline code with the uninstrumented Clang and LLVM.
set(SMELT_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as thread or address,undefined")
if(SMELT_SANITIZE)
  set(sanitize_flags -fsanitize=${SMELT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only)
  # metal-cpp allows calls on null objects, and compiled kernels carry no signature for the check of indirect calls.
  list(APPEND sanitize_flags -fno-sanitize=null,nonnull-attribute,object-size,function)
  target_compile_options(smelt_host PRIVATE ${sanitize_flags})
  target_compile_options(smelt INTERFACE ${sanitize_flags})
  target_link_options(smelt PRIVATE LINKER:-z,undefs INTERFACE -fsanitize=${SMELT_SANITIZE})
endif()
