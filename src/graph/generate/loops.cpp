// Kernels with no matrix product. Either each thread makes one element, with loops of its own for any reductions, or
// each row gets a group of threads that share the reductions and then the row's elements.
#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/generate/generate.hpp"

namespace smelt::graph {
namespace {

constexpr int64_t kGroupThreads = 256, kMostGroupThreads = 1024;

/// With fewer rows than this, a SIMD-group for each leaves some of the device idle.
int64_t rowsToFill(const Machine& machine) {
  constexpr uint64_t kSimdgroupsInEach = 16;
  return machine.style == Style::cpu ? kLanes : std::bit_floor(machine.multiprocessors * kSimdgroupsInEach);
}
constexpr int64_t kShortestRun = 8;

MTL::Size gridSize(int64_t x, int64_t y = 1) { return MTL::Size(x, y, 1); }

/// The order that walks the largest input straight through. So channels stay last once a convolution has put them so.
Exprs followInput(const Fusion& fusion, Expr value) {
  Exprs order = fusion.axes;
  const auto fastest = std::find_if(order.rbegin(), order.rend(), [&](Expr axis) {
    return axis->extent() >= kShortestRun && strideAlong(value, axis) == 1;
  });
  if (!fusion.root->isStored && fastest != order.rend()) std::rotate(fastest.base() - 1, fastest.base(), order.end());
  return order;
}

/// How many of the last axes make the grid's x. A CPU loads a vector only where x is never divided.
size_t innerAxes(Pool& pool, const Exprs& order, Expr value) {
  for (size_t count = order.size(); count > 0; --count) {
    const Exprs inner(order.end() - count, order.end());
    if (volumeOf(inner) < 2 * kShortestRun) break;
    const Expr x = pool.variable(volumeOf(inner));
    const Expr moved = Rewriter(inner, unflatten(x, extentsOf(inner)))(value);
    const auto divides = [&](Op op) {
      return std::ranges::any_of(partsOf(moved, op), [&](Expr part) { return part->uses(x); });
    };
    if (count == 1 || (!divides(Op::quotient) && !divides(Op::remainder))) return count;
  }
  return order.size();
}

Launch byElements(Program& program, const Fusion& fusion, Layouts& layouts, Expr value, const std::string& name) {
  const Exprs order = followInput(fusion, value);
  const Expr offset = layouts.place(fusion, order).in(program.pool);
  const auto split =
      order.end() - (program.machine.style == Style::cpu ? innerAxes(program.pool, order, value) : order.size());
  const Exprs outer(order.begin(), split), inner(split, order.end());

  Writer writer(program, fusion.root);
  Rewriter atThread(outer, unflatten(writer.declare(volumeOf(outer), "position.y"), extentsOf(outer)));
  atThread.bind(inner, unflatten(writer.declare(volumeOf(inner), "position.x"), extentsOf(inner)));
  writer.store({atThread(offset)}, {atThread(value)});
  // Rows that make whole or half SIMD-groups can share a threadgroup.
  const int64_t width = std::min(volumeOf(inner), kGroupThreads);
  const int64_t height =
      width == kLanes / 2 || width % kLanes == 0 ? std::gcd(volumeOf(outer), kGroupThreads / width) : 1;
  return writer.finish(name, gridSize(volumeOf(inner), volumeOf(outer)), gridSize(width, height));
}

int64_t threadsPerRow(const Machine& machine, int64_t rows, int64_t length) {
  constexpr int64_t kShortTurn = 4, kLongTurn = 32;
  if (machine.style == Style::cpu) return kLanes;
  const int64_t turn = rows < rowsToFill(machine) ? kShortTurn : kLongTurn;
  return std::clamp<int64_t>(std::bit_ceil<std::uint64_t>(length / turn), kLanes, kMostGroupThreads);
}

Launch byRows(Program& program, const Fusion& fusion, Layouts& layouts, Expr value, int64_t length,
              const std::string& name) {
  const Exprs& rows = *fusion.rowAxes;
  Exprs columns = fusion.axes, order = rows;
  std::erase_if(columns, [&](Expr axis) { return std::ranges::count(rows, axis) != 0; });
  order.insert(order.end(), columns.begin(), columns.end());
  const Expr offset = layouts.place(fusion, order).in(program.pool);
  const int64_t threads = threadsPerRow(program.machine, volumeOf(rows), std::max(length, volumeOf(columns)));

  Writer writer(program, fusion.root);
  writer.shareReductions(threads);
  Rewriter atThread(rows, unflatten(writer.declare(volumeOf(rows), "position.y"), extentsOf(rows)));
  atThread.bind(columns, unflatten(writer.sharedLoop(volumeOf(columns)), extentsOf(columns)));
  writer.store({atThread(offset)}, {atThread(value)});
  writer.closeSharedLoop();
  // A GPU starts threadgroups only so fast.
  const bool hasManyRows = program.machine.style == Style::gpu && volumeOf(rows) >= 4 * rowsToFill(program.machine);
  const int64_t rowsInGroup = threads == kLanes ? std::gcd(volumeOf(rows), int64_t{hasManyRows ? 16 : 4}) : 1;
  return writer.finish(name, gridSize(threads, volumeOf(rows)), gridSize(threads, rowsInGroup));
}

}  // namespace

Launch generateLoops(Program& program, const Fusion& fusion, Layouts& layouts, const std::string& name) {
  const Expr value = layouts.lower(fusion.value);
  const Exprs reductions = partsOf(value, Op::reduce);
  if (reductions.empty()) return byElements(program, fusion, layouts, value, name);

  const Expr longest = std::ranges::max(reductions, {}, [](Expr reduction) { return volumeOf(reduction->bound()); });
  const int64_t length = volumeOf(longest->bound()), rows = volumeOf(*fusion.rowAxes);
  const bool hasFewRows = rows < rowsToFill(program.machine);
  const bool sharingPays = length >= kLanes && (hasFewRows || strideAlong(longest, longest->bound().back()) == 1);
  return rows != fusion.root->count || sharingPays ? byRows(program, fusion, layouts, value, length, name)
                                                   : byElements(program, fusion, layouts, value, name);
}

}  // namespace smelt::graph
