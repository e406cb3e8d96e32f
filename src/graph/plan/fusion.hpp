// Decides which stages exist in memory. Each of those is the root of one kernel, which takes in the stages between.
#pragma once

#include <set>

#include "graph/program.hpp"

namespace smelt::graph {

struct Fusion {
  Ref root;
  Ref chief;   // the stage that does most of the work
  Exprs axes;  // the root's, or the contraction's if there is one: they number the same elements in the same order
  Expr value;  // it loads only stages that are in memory

  Expr contraction = nullptr;
  Expr accumulator = nullptr;  // stands for the contraction in `value`
  /// If `value` holds reductions, the axes that they depend on.
  std::optional<Exprs> rowAxes;
  std::set<size_t> origins;
};

/// In an order in which they can run. `results` are from Program::result.
std::vector<Fusion> fuse(Program& program, const Refs& results);

}  // namespace smelt::graph
