// Turns each fusion into a kernel's source and grid, and chooses how its result lies in memory.
#pragma once

#include "graph/generate/writer.hpp"
#include "graph/plan/fusion.hpp"

namespace smelt::graph {

/// How stages lie in memory. It is row-major unless their kernels have said otherwise.
class Layouts {
 public:
  /// Lays the fusion's root out with `order`'s last axis fastest, if it may. Returns an element's offset.
  Index place(const Fusion& fusion, const Exprs& order);
  /// Turns loads into reads.
  Expr lower(Expr expr) const;

 private:
  struct Layout {
    Exprs axes;
    Index offset;
  };
  std::unordered_map<Ref, Layout> layouts_;
};

/// How far the largest tensor that `expr` reads moves in memory for one step of `axis`. Large if that is not known.
int64_t strideAlong(Expr expr, Expr axis);

/// For a fusion without a contraction.
Launch generateLoops(Program& program, const Fusion& fusion, Layouts& layouts, const std::string& name);
Launch generateProduct(Program& program, const Fusion& fusion, Layouts& layouts, const std::string& name);

}  // namespace smelt::graph
