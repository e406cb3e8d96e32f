// Threadgroup memory falls into regions that no access straddles. Each can be moved to a tile of its own, which is a
// variable until placeTiles lays them all out in front of the kernel's own block.
#pragma once

#include "abi/binary.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/gpu/thread_tables.hpp"

namespace smelt::gpu {

struct Region {
  struct Member {
    passes::Access access;
    passes::Address address;
    int64_t start;  // of its base, in the area
  };

  /// What `begin` and `end` count from: the kernel's variables, a tile, or memory that the host binds.
  llvm::Value* area = nullptr;
  std::optional<size_t> binding;  // for the last: the place of its BoundParameter in the argument block
  int64_t begin = 0;              // both are multiples of kPiece
  int64_t end = 0;
  llvm::SmallVector<Member> members;

  int64_t size() const { return end - begin; }
  /// Nothing but the limit on threadgroup memory bounds it.
  bool hasUnknownEnd() const { return binding && end == backend::kMaxThreadgroupMemory; }
  /// Where a member's base lies, counted from `begin`.
  int64_t baseOf(const Member& member) const { return member.start - begin; }
  /// Likewise for its access in each thread. Empty if that is not known.
  Table offsetsOf(const Member& member, ThreadTables& tables) const;
};

/// The regions of those accesses that are to threadgroup memory. None if one of them could lie anywhere.
std::optional<std::vector<Region>> findRegions(llvm::Function& body, llvm::ArrayRef<passes::Access> accesses,
                                               const backend::Binary& binary, ThreadTables& tables);

/// The object of an access that may span several variables.
inline llvm::Value* noObject(llvm::LLVMContext& context) {
  return llvm::ConstantInt::getAllOnesValue(llvm::Type::getInt32Ty(context));
}

/// An attribute of a tile whose contents are never needed beyond the block that wrote them.
constexpr const char* kTransient = "smelt-transient";
/// An attribute of a tile that holds several stages, and metadata of the barriers that suffice for such tiles.
constexpr const char* kStaged = "smelt-staged";

llvm::GlobalVariable* newTile(llvm::Module& module, int64_t size);
/// The most that the kernel's own block can take beside the tiles.
int64_t bytesInBlock(const backend::Kernel& kernel);
/// What is left for new tiles.
int64_t freeSharedBytes(const passes::Lowering& work, const Machine& machine);
void placeTiles(llvm::Function& body, const backend::Kernel& kernel, backend::CudaCode& code);

}  // namespace smelt::gpu
