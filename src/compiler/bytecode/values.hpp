#pragma once

#include "compiler/bytecode/assembler.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::bytecode {

/// Thrown for the rare IR that has no bytecode, such as arithmetic on 128 bits. Machine code then serves instead.
struct Untranslatable {};

/// A register with the low `bits` in use.
struct Part {
  Register holder;
  unsigned bits = 0;
};
/// A value: the elements of a vector, the fields of a structure, or each 64 bits of a longer integer.
using Parts = llvm::SmallVector<Part, 1>;

/// What has been made of each of the kernel's values, and the tools that the translator's parts share.
class Values {
 public:
  explicit Values(const llvm::DataLayout& layout) : layout(layout) {}

  Parts of(llvm::Value* value);
  /// For a value of one part.
  Part single(llvm::Value* value);
  Register holder(llvm::Value* value) { return single(value).holder; }
  void define(llvm::Value* value, Parts parts) { known_[value] = std::move(parts); }

  /// The sizes of a type's parts, in bits.
  llvm::SmallVector<unsigned, 4> sizesOf(llvm::Type* type) const;
  Part constant(uint64_t value, unsigned bits) { return {code.constant(value, bits > 32), bits}; }
  /// The result has the size of `left`. It may have bits above that, which `trimmed` clears.
  Part apply(Op op, Part left, Part right);
  Part apply(Op op, Part left, uint64_t right) {
    return apply(op, left, constant(right, left.holder.isWide ? 64 : 32));
  }
  Part trimmed(Part value);
  /// Fills the rest of its register with its sign.
  Part withSign(Part value);
  Part resized(Part value, unsigned bits);
  /// The bits of `source` from `first` on, as a value of another type. Those beyond either end are zeros.
  Parts repacked(const Parts& source, llvm::Type* type, int first = 0);

  const llvm::DataLayout& layout;
  Assembler code;

 private:
  Parts ofConstant(llvm::Constant& value);
  Part addressOf(llvm::GlobalVariable& global);
  void copyToTables(const llvm::Constant& value, uint64_t offset);

  llvm::DenseMap<llvm::Value*, Parts> known_;
  llvm::DenseMap<llvm::GlobalVariable*, uint32_t> tables_;  // their offsets
};

// The translator's parts. Each emits the code for one instruction, and returns its value.
Parts translateArithmetic(Values& values, llvm::Instruction& instruction);
Parts translateIntrinsic(Values& values, llvm::CallInst& call);
Parts translateAccess(Values& values, const passes::Access& access);
Parts translateHook(Values& values, llvm::CallInst& call);
Parts translateBuiltin(Values& values, llvm::CallInst& call);

}  // namespace smelt::bytecode
