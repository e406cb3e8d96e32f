#pragma once

#include <map>

#include "abi/binary.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::passes {

/// The memory that a pointer belongs to.
struct Extent {
  llvm::Value* base = nullptr;
  llvm::Value* length = nullptr;  // i64
  llvm::Value* object = nullptr;  // i32: index into Binary::objects
};

/// A pointer as an offset into its extent. The constant part stays apart, where instructions can absorb it.
struct Trace {
  Extent extent;
  llvm::Value* offset = nullptr;  // i64
  int64_t displacement = 0;
  llvm::Align baseAlignment;
};

/// Adds the instructions that say, beside each pointer, what it points into. They mirror its phis and selects.
class Tracer {
 public:
  Tracer(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant, backend::Binary& binary);

  Trace trace(llvm::Value* pointer);
  /// Tells routines what their pointers point into.
  void traceCalls();
  /// Replaces the parameter builtins, threadgroup variables and stand-ins by their bases. The routines come first.
  void finish();

  llvm::Value* threadgroupAt(llvm::Value* offset);
  const std::map<llvm::GlobalVariable*, uint64_t>& threadgroupOffsets() const { return threadgroupOffsets_; }

 private:
  Trace traceRoot(llvm::Value* root);
  Trace traceParameter(llvm::CallInst& call);
  Trace traceLoaded(llvm::Value* pointer);
  Trace traceLoadedOwn(llvm::Value* pointer, llvm::Value* address);
  Trace traceOffset(llvm::GEPOperator& element);
  Trace traceMerge(llvm::Instruction& merge);
  Trace whole(llvm::Value* base, llvm::Value* length, backend::Object::Kind kind, const std::string& name);

  void disguiseVariables();
  void placeAfter(llvm::Value* value);

  llvm::Function& body_;
  const backend::Kernel& kernel_;
  const backend::Variant& variant_;
  backend::Binary& binary_;
  llvm::IRBuilder<> builder_;
  std::map<llvm::GlobalVariable*, uint64_t> threadgroupOffsets_;
  std::vector<llvm::GlobalVariable*> constants_;
  std::vector<Extent> escaping_;     // the thread's variables whose addresses are stored or made into numbers
  bool escapesOtherMemory_ = false;  // a thread pointer that is stored may point into another address space
  llvm::DenseMap<llvm::Value*, Trace> traces_;
};

}  // namespace smelt::passes
