// Finds the loads from buffers whose places differ only by constants.
#pragma once

#include "abi/variant.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::gpu {

struct NearLoad {
  llvm::LoadInst* load;
  passes::Address address;
  int64_t begin;  // past the group's terms
  int64_t end;
};

/// Loads of one block with no write between them, so that all may be made at the first.
struct LoadGroup {
  std::vector<llvm::Value*> terms;    // of the sum that their offsets share
  llvm::SmallVector<NearLoad> loads;  // by their places
};

/// Checked loads are in none.
std::vector<LoadGroup> groupLoads(llvm::BasicBlock& block, const backend::Variant& variant);

const NearLoad& earliestOf(llvm::ArrayRef<NearLoad> loads);

/// Loads from the buffer of `model`, at an offset that is a multiple of the size.
llvm::Value* loadLike(llvm::IRBuilderBase& builder, const NearLoad& model, llvm::Type* type, llvm::Value* offset);

}  // namespace smelt::gpu
