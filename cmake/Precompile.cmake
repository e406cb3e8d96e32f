# Parsing other libraries' headers is half the time of the build, and of clang-tidy.
set(standard_headers <algorithm> <array> <atomic> <chrono> <condition_variable> <filesystem> <functional> <map> <memory>
                     <mutex> <optional> <set> <span> <string> <thread> <unordered_map> <variant> <vector> <fmt/core.h>)

target_precompile_headers(smelt_front_end PRIVATE ${standard_headers} <clang/AST/ASTContext.h> <clang/AST/Attr.h>
                          <clang/Frontend/CompilerInstance.h> <clang/Lex/Preprocessor.h> <clang/Sema/Sema.h>)
target_precompile_headers(smelt_compiler PRIVATE ${standard_headers} <llvm/Analysis/LoopInfo.h>
                          <llvm/Analysis/ScalarEvolution.h> <llvm/IR/Dominators.h> <llvm/IR/IRBuilder.h> <llvm/IR/IntrinsicInst.h>
                          <llvm/IR/Module.h>)
foreach(target smelt_host smelt_objc smelt_graph smelt_cli)
  target_precompile_headers(${target} PRIVATE ${standard_headers})
endforeach()
if(TARGET test-threads)
  target_precompile_headers(test-threads PRIVATE ${standard_headers})
endif()
set_source_files_properties(src/devices/cpu/calls.cpp TARGET_DIRECTORY smelt_host PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

get_property(test_programs GLOBAL PROPERTY SMELT_TEST_PROGRAMS)
if(test_programs)
  list(POP_FRONT test_programs first)
  target_precompile_headers(${first} PRIVATE ${standard_headers} <random> <gtest/gtest.h> <nlohmann/json.hpp>)
  foreach(program ${test_programs})
    target_precompile_headers(${program} REUSE_FROM ${first})
  endforeach()
endif()
