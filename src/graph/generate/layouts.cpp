#include <algorithm>

#include "graph/generate/generate.hpp"

namespace smelt::graph {

Index Layouts::place(const Fusion& fusion, const Exprs& order) {
  const Exprs& used = fusion.root->isStored ? fusion.axes : order;
  Index offset = flatten(indicesOf(used), extentsOf(used));
  layouts_[fusion.root] = {fusion.axes, offset};
  return offset;
}

Expr Layouts::lower(Expr expr) const {
  Pool& pool = *expr->pool;
  return Rewriter([&](Expr part) {
    if (part->op != Op::load) return part;
    const Indices indices = indicesOf(part->operands);
    Expr offset = flatten(indices, part->stage->shape).in(pool);
    if (const auto found = layouts_.find(part->stage); found != layouts_.end()) {
      const Layout& layout = found->second;
      const Shape extents = extentsOf(layout.axes);
      offset = Rewriter(layout.axes,
                        extents == part->stage->shape ? indices : unflatten(offset, extents))(layout.offset.in(pool));
    }
    return pool.intern({.op = Op::read, .type = part->type, .operands = {offset}, .stage = part->stage});
  })(expr);
}

int64_t strideAlong(Expr expr, Expr axis) {
  const Exprs reads = partsOf(expr, Op::read);
  if (reads.empty()) return kMostElements;
  const Expr offset = std::ranges::max(reads, {}, [](Expr read) {
                        return std::pair(read->stage->dependsOnFeeds, read->stage->count);
                      })->operands[0];
  Exprs others = offset->variables;
  std::erase(others, axis);
  const Expr alone = Rewriter(others, Indices(others.size()))(offset);
  const Index step = Index(Rewriter({axis}, {1})(alone)) - Rewriter({axis}, {0})(alone);
  return step.terms().empty() && step.constant() != 0 ? std::abs(step.constant()) : kMostElements;
}

}  // namespace smelt::graph
