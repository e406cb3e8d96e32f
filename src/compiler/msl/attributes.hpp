// MSL's attributes. They travel through Clang as `annotate("msl.NAME", arguments...)`.
#pragma once

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>

#include <optional>

#include "abi/reflection.hpp"
#include "compiler/msl/builtins.hpp"

namespace smelt::msl {

constexpr llvm::StringLiteral kAttributePrefix = "msl.";

enum class AttributeKind : uint8_t {
  unknown,
  standard,  // Clang's own
  compute,
  graphics,  // accepted, so that the file's kernels compile, and its arguments dropped
};
AttributeKind classifyAttribute(llvm::StringRef name);
// For the attributes of the kind `compute`.
bool takesArgument(llvm::StringRef name);
bool describesFunction(llvm::StringRef name);

struct PositionAttribute {
  llvm::StringRef name;
  Position position;
  unsigned axes;
};
const PositionAttribute* findPositionAttribute(const clang::Decl& decl);

const clang::AnnotateAttr* findAttribute(const clang::Decl& decl, llvm::StringRef name);
/// The attribute's first argument. Empty if there is no such attribute, or the argument is not an integer.
std::optional<int64_t> integerAttribute(const clang::Decl& decl, llvm::StringRef name);
std::optional<std::string> stringAttribute(const clang::Decl& decl, llvm::StringRef name);
/// The name that the host asks for: [[host_name]], or else the qualified name.
std::string hostName(const clang::FunctionDecl& function);

/// A texture or a sampler, or an array of them.
struct Handles {
  Handle kind = Handle::none;
  clang::QualType element;
  uint64_t count = 0;  // zero for no array
};
Handles handlesIn(clang::QualType type);
/// Null unless it is a metal::tensor, bound or not.
const clang::ClassTemplateSpecializationDecl* asTensor(clang::QualType type);

/// A parameter that the launch fills in, or a member of one that is a structure of such.
struct KernelInput {
  const clang::DeclaratorDecl* decl;
  unsigned parameter;
  uint64_t offset;  // within the parameter
};
std::vector<KernelInput> kernelInputs(const clang::FunctionDecl& kernel);

}  // namespace smelt::msl
