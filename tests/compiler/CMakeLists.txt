file(GLOB sources CONFIGURE_DEPENDS *.cpp)
smelt_add_tests(compiler CPU_ONLY ${sources} ../cli/command.cpp)
# LLVM's code comes from libsmelt-open.so. Its folder is searched last, since it has a cxxabi.h of its own.
target_compile_options(test-compiler PRIVATE -idirafter${llvm_includedir})
set_target_properties(test-compiler PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
add_dependencies(test-compiler smelt_cli)
