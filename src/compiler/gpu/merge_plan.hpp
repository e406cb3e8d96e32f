#pragma once

#include "compiler/gpu/dependence.hpp"
#include "compiler/gpu/rewrite.hpp"

namespace smelt::gpu {

/// How many threadgroups run as one, each a power of two. They are numbered along x first.
struct Merger {
  unsigned x = 1;
  unsigned y = 1;

  unsigned count() const { return x * y; }
  Axes axes() const { return (x > 1 ? kAlongX : 0) | (y > 1 ? kAlongY : 0); }
  /// The first of the threadgroups that differ from `group` along none of `axes`, which works for them all.
  unsigned leaderOf(unsigned group, Axes axes) const {
    return group & (((axes & kAlongX) != 0 ? x - 1 : 0) | ((axes & kAlongY) != 0 ? x * (y - 1) : 0));
  }
  llvm::SmallVector<unsigned> leaders(Axes axes) const {
    return llvm::filter_to_vector(llvm::seq(count()), [&](unsigned group) { return leaderOf(group, axes) == group; });
  }
};

/// Whether the last block along an axis may have fewer threadgroups than the others.
bool leavesRest(const backend::Variant& variant, size_t axis, unsigned merged);

/// Whether a block has room for the merged threadgroups' tiles.
bool fitsInMemory(const passes::Lowering& work, const Machine& machine, const Dependence& dependence,
                  const Merger& merger);

/// The merger that should be fastest, which may be none.
Merger chooseMerger(passes::Lowering& work, const Machine& machine);

}  // namespace smelt::gpu
