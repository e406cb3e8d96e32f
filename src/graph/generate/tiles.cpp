#include <bit>
#include <cmath>

#include "graph/generate/product.hpp"

namespace smelt::graph {
namespace {

using fmt::format;

/// The sizes for kernels/tiles.metal.
struct Tiling {
  int64_t rows, columns;        // of a threadgroup's tile of the result
  int64_t depth;                // that it covers in one step
  int64_t slices;               // groups of its threads, which each take a share of that depth
  int64_t ownRows, ownColumns;  // of the sums that a thread holds for floats, and else a SIMD-group
  double rate;                  // roughly, multiply-adds in a cycle of one multiprocessor
};

constexpr int64_t kTileThreads = 256;
constexpr Tiling kFloatTilings[] = {
    {.rows = 128, .columns = 128, .depth = 16, .slices = 1, .ownRows = 8, .ownColumns = 8, .rate = 80},
    {.rows = 128, .columns = 64, .depth = 32, .slices = 1, .ownRows = 8, .ownColumns = 4, .rate = 74},
    {.rows = 64, .columns = 64, .depth = 32, .slices = 1, .ownRows = 4, .ownColumns = 4, .rate = 56},
    {.rows = 32, .columns = 64, .depth = 64, .slices = 2, .ownRows = 4, .ownColumns = 4, .rate = 52},
    {.rows = 32, .columns = 32, .depth = 64, .slices = 4, .ownRows = 4, .ownColumns = 4, .rate = 48},
    {.rows = 16, .columns = 32, .depth = 128, .slices = 8, .ownRows = 4, .ownColumns = 4, .rate = 40},
};
/// For half and bfloat, which run on the tensor cores.
constexpr Tiling kShortTilings[] = {
    {.rows = 128, .columns = 128, .depth = 32, .slices = 1, .ownRows = 64, .ownColumns = 32, .rate = 400},
    {.rows = 128, .columns = 64, .depth = 64, .slices = 1, .ownRows = 32, .ownColumns = 32, .rate = 330},
    {.rows = 64, .columns = 64, .depth = 64, .slices = 1, .ownRows = 32, .ownColumns = 16, .rate = 240},
    {.rows = 32, .columns = 64, .depth = 128, .slices = 2, .ownRows = 32, .ownColumns = 16, .rate = 180},
    {.rows = 32, .columns = 32, .depth = 128, .slices = 4, .ownRows = 32, .ownColumns = 16, .rate = 130},
    {.rows = 16, .columns = 32, .depth = 256, .slices = 8, .ownRows = 16, .ownColumns = 32, .rate = 90},
};

/// Large tiles do more for each load, and small ones spread better and take fewer steps, each of which waits for
/// memory.
Tiling chooseTiling(const Machine& machine, Type type, int64_t batches, int64_t rows, int64_t columns, int64_t depth) {
  constexpr int64_t kResidentGroups = 2;  // on one multiprocessor
  constexpr int64_t kLatency = 700;       // of memory, in cycles
  const bool isFloat = type == Type::float32;
  Tiling best{};
  double least = INFINITY;
  for (Tiling tiling : isFloat ? kFloatTilings : kShortTilings) {
    tiling.depth =
        std::clamp<int64_t>(std::bit_ceil<std::uint64_t>(depth), tiling.slices * (isFloat ? 4 : 8), tiling.depth);
    const int64_t groups = batches * ceilDivide(rows, tiling.rows) * ceilDivide(columns, tiling.columns);
    const int64_t turns = ceilDivide(groups, machine.multiprocessors), steps = ceilDivide(depth, tiling.depth);
    const double step = static_cast<double>(tiling.rows * tiling.columns * tiling.depth) / tiling.rate;
    const double cycles = (static_cast<double>(steps) + 1) *
                          std::max<double>(turns * step, ceilDivide(turns, kResidentGroups) * kLatency);
    if (cycles >= least) continue;
    least = cycles;
    best = tiling;
  }
  return best;
}

class TileWriter : ProductWriter {
 public:
  TileWriter(Program& program, const Product& product)
      : ProductWriter(program, product), machine_(program.machine), type_(product.type) {}

  Launch write(const std::string& name) {
    const auto& [batches, rows, columns] = product_.axes;
    const Tiling tiling =
        chooseTiling(machine_, type_, volumeOf(batches), volumeOf(rows), volumeOf(columns), volumeOf(product_.depth));
    std::string sizes = format(
        "kRows = {}, kColumns = {}, kDepth = {}, kTileRows = {}, kTileColumns = {}, kTileDepth = {}, kSlices = {}, "
        "kOwnRows = {}, kOwnColumns = {}",
        volumeOf(rows), volumeOf(columns), volumeOf(product_.depth), tiling.rows, tiling.columns, tiling.depth,
        tiling.slices, tiling.ownRows, tiling.ownColumns);
    sizes += writeReader("Left", product_.left, rows, product_.depth);
    sizes += writeReader("Right", product_.right, product_.depth, columns);
    sizes += writeResult();
    // Neighbouring threadgroups share rows of the left operand.
    const int64_t across = ceilDivide(volumeOf(columns), tiling.columns),
                  down = ceilDivide(volumeOf(rows), tiling.rows);
    writer_.line("threadgroup float4 memory[tile_memory<Sizes>()];");
    writer_.line(
        "multiply_tiles<Sizes>(readLeft, readRight, write, memory, group.x / {0} * {1}, group.x % {0} * {2}, lane);",
        across, tiling.rows, tiling.columns);
    const std::string library = format("{}\nstruct Sizes {{\n  using T = {};\n  enum : int {{ {} }};\n}};\n",
                                       kernelFile("tiles.metal"), mslNameOf(type_), sizes);
    return writer_.finish(name, MTL::Size(across * down * kTileThreads, 1, volumeOf(batches)),
                          MTL::Size(kTileThreads, 1, 1), library);
  }

 private:
  static int64_t strideOf(Expr operand, const Exprs& axes) {
    const auto last = std::find_if(axes.rbegin(), axes.rend(), [](Expr axis) { return axis->extent() > 1; });
    return last == axes.rend() ? kMostElements : strideAlong(operand, *last);
  }

  std::string writeReader(const std::string& side, Expr operand, const Exprs& down, const Exprs& across) {
    const bool isTransposed = strideOf(operand, down) < strideOf(operand, across);
    const Exprs& minors = isTransposed ? down : across;
    Exprs values;
    std::string inside;
    for (Rewriter& place :
         openLambda("read" + side, "", isTransposed ? across : down, minors, strideOf(operand, minors) == 1)) {
      const Expr value = place(operand), zero = pool_.number(type_, 0);
      const bool isPadded = value->op == Op::select && value->operands[2] == zero;
      values.push_back(isPadded ? value->operands[1] : value);
      inside += writer_(isPadded ? value->operands[0] : pool_.integer(Type::boolean, 1)) + ", ";
    }
    writer_.vectorizeReads(values);
    std::string list;
    for (const Expr value : values)
      list += format("{}{}({})", list.empty() ? "" : ", ", mslNameOf(type_), writer_(value));
    writer_.line("return Fetched<{0}>{{{0}4({1}), {{{2}}}}};", mslNameOf(type_), list, inside);
    writer_.close("};");
    return format(", k{0}Transposed = {1:d}, k{0}Width = {2}", side, isTransposed, values.size());
  }

  const Machine& machine_;
  Type type_;
};

}  // namespace

Launch inTiles(Program& program, const Product& product, const std::string& name) {
  return TileWriter(program, product).write(name);
}

}  // namespace smelt::graph
