// The sanitizer's counterpart of the compiler's first stage.
#pragma once

#include <llvm/IR/Module.h>

#include <map>

#include "compiler/msl/unit.hpp"

namespace smelt::check {

/// Metadata: on a Builtin::undefined, its variable's name; on the module, (file, line, text) of each source line.
constexpr const char* kVariableName = "smelt.variable";
constexpr const char* kSourceLines = "smelt.lines";

class SourceLines {
 public:
  SourceLines(const msl::Source& source, const msl::Unit::Dependencies& dependencies);
  /// Empty if it is unknown.
  llvm::StringRef at(llvm::StringRef name, unsigned line);

 private:
  void add(const msl::Source& source);
  void add(llvm::StringRef path, llvm::StringRef text);

  std::map<llvm::StringRef, llvm::DenseMap<unsigned, llvm::StringRef>> files_;  // these point into the sources
};

/// Inlines every call like passes::inlineCalls, but keeps each access that the source makes to shared memory,
/// and marks where variables start out undefined and where threads return.
void inlineFaithfully(llvm::Module& module, SourceLines& lines);

/// Calls `visit(offset, size)` for each run of bytes in `type` that may be padding.
void forEachPadding(llvm::Type* type, const llvm::DataLayout& layout, uint64_t offset,
                    llvm::function_ref<void(uint64_t, uint64_t)> visit);

}  // namespace smelt::check
