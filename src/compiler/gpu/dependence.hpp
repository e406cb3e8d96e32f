// What differs between neighbouring threadgroups, and what becomes of the branches that do.
//
// Merged threadgroups run the *joint* blocks together. A branch that differs between them is one of two kinds:
// - A *detour* is run for one threadgroup after another, up to where its paths meet.
// - At a *parting*, they go on together if they agree. Otherwise each finishes alone, in the kernel's original code.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>

#include "compiler/gpu/regions.hpp"
#include "compiler/passes/analyses.hpp"

namespace smelt::gpu {

/// A set of these bits.
using Axes = uint8_t;
constexpr Axes kAlongX = 1;
constexpr Axes kAlongY = 2;

/// The blocks between the end of `from` and the start of `to`, which nothing else enters.
struct Detour {
  llvm::BasicBlock* from = nullptr;
  llvm::BasicBlock* to = nullptr;
  llvm::SmallSetVector<llvm::BasicBlock*, 8> blocks;
};

class Dependence {
 public:
  /// Call first. It gives `body` one return, no switch, and loops in LCSSA form. False if it is too long to analyse.
  static bool prepare(llvm::Function& body);
  Dependence(llvm::Function& body, const backend::Binary& binary, ThreadTables& tables, Axes merged);

  /// Whether all threads of a threadgroup are sure to meet at each barrier.
  bool barriersAreWhole() const { return barriersAreWhole_; }
  bool isMergeable() const { return isMergeable_; }
  /// An instruction runs once for each place along these.
  Axes of(const llvm::Value* value) const { return bits_.lookup(value) & merged_; }
  /// Only where barriers are whole.
  bool variesByThread(const llvm::Value* value) const;

  /// Each after those that dominate it. The blocks of detours are among them.
  llvm::ArrayRef<llvm::BasicBlock*> jointBlocks() const { return joint_.getArrayRef(); }
  bool isJoint(llvm::BasicBlock* block) const { return joint_.contains(block); }
  bool isParting(const llvm::BasicBlock* block) const { return partings_.contains(block); }
  /// Whether some work may be left for each threadgroup to finish alone.
  bool hasTail() const { return hasTail_; }
  const Detour* detourFrom(const llvm::BasicBlock* block) const;
  bool isInDetour(const llvm::BasicBlock* block) const { return inDetours_.contains(block); }

  /// Those of the joint blocks.
  llvm::ArrayRef<Region> regions() const { return regions_; }
  Axes of(const Region& region) const { return regionAxes_[&region - regions_.data()]; }
  const Region* regionOf(const llvm::Value* address) const { return regionOf_.lookup(address); }

  passes::LoopAnalyses& analyses() { return analyses_; }

 private:
  bool raise(const llvm::Value* value, uint8_t bits);
  bool propagate(llvm::BasicBlock& block);
  void findDivergence();
  bool findLateBlocks();
  bool mayPart(llvm::BasicBlock& block);
  bool classifyBranches();
  bool raiseDetours();
  bool raiseRegions();
  Detour pathsOf(llvm::BasicBlock* from, llvm::BasicBlock* to) const;
  std::optional<Detour> detourAround(llvm::BasicBlock& block) const;

  const Axes merged_;
  passes::LoopAnalyses analyses_;
  llvm::PostDominatorTree postDominators_;
  bool isMergeable_ = true;
  bool barriersAreWhole_ = false;
  bool threadsAreAlone_ = true;  // they have no barrier, SIMD-group function or threadgroup memory
  bool hasTail_ = false;
  llvm::DenseMap<const llvm::Value*, uint8_t> bits_;
  llvm::SmallPtrSet<const llvm::BasicBlock*, 16> divergent_, late_, partings_, inDetours_;
  llvm::SetVector<llvm::BasicBlock*> joint_;
  std::vector<Detour> detours_;
  std::vector<Region> regions_;
  std::vector<Axes> regionAxes_;
  llvm::DenseMap<const llvm::Value*, const Region*> regionOf_;
};

}  // namespace smelt::gpu
