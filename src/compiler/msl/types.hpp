#pragma once

#include <clang/AST/Type.h>
#include <llvm/ADT/DenseMap.h>

#include "abi/reflection.hpp"

namespace clang {
class Sema;
}

namespace smelt::msl {

/// Describes types for the host, and lists each structure that they reach once.
class TypeDescriber {
 public:
  TypeDescriber(clang::Sema& sema, std::vector<Structure>& structures) : sema_(sema), structures_(structures) {}

  ValueType describe(clang::QualType type, clang::SourceLocation where);

 private:
  /// Gives a structure its place in the list, but not its members.
  ValueType outline(clang::QualType type);
  void describeMembers(size_t structure);
  void addMembers(const clang::CXXRecordDecl& record, uint64_t offset, Structure& structure);

  clang::Sema& sema_;
  std::vector<Structure>& structures_;
  std::vector<const clang::CXXRecordDecl*> undescribed_;  // for each structure; null once it has its members
  llvm::DenseMap<const clang::CXXRecordDecl*, int32_t> indices_;
};

}  // namespace smelt::msl
