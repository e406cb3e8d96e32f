#pragma once

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/DeclGroup.h>
#include <clang/AST/Type.h>

#include <string>
#include <vector>

#include "abi/reflection.hpp"

namespace smelt::msl {

struct NamedKernel {
  std::string name;
  clang::FunctionDecl* function = nullptr;
  clang::SourceLocation where;
};

/// The consumer of every Sema that parses MSL; the hooks rely on that.
struct DeclCollector : clang::ASTConsumer {
  std::vector<clang::Decl*> topLevel;  // parsed from source, not instantiated
  /// Explicit instantiations of kernels, by host name. Their bodies are not instantiated yet.
  std::vector<NamedKernel> instances;

  // Passed from one hook to the next.
  clang::Decl* lastAttributed = nullptr;
  Space constructorSpace = Space::thread;
};

struct VectorType {
  clang::QualType element;
  unsigned width = 0;  // 0 if the type is no vector
};
VectorType asVector(clang::QualType type);
bool isMatrix(clang::QualType type);

}  // namespace smelt::msl
