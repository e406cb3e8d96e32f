// Kernels around a contraction. Matrix products, convolutions and Einsum all come here as rows, columns and depth, and
// differ only in the formulas that fetch an operand.
#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/generate/generate.hpp"

namespace smelt::graph {
namespace {

using fmt::format;

struct Product {
  Product(const Fusion& fusion, Layouts& layouts)
      : left(layouts.lower(fusion.contraction->operands[0])),
        right(layouts.lower(fusion.contraction->operands[1])),
        value(layouts.lower(fusion.value)),
        accumulator(fusion.accumulator),
        axes(fusion.axes, fusion.contraction->operands[0], fusion.contraction->operands[1]),
        depth(fusion.contraction->bound()) {
    Exprs order = fusion.axes;
    std::erase_if(order, [&](Expr axis) { return std::ranges::count(axes.columns, axis) != 0; });
    order.insert(order.end(), axes.columns.begin(), axes.columns.end());
    offset = layouts.place(fusion, order).in(*left->pool);
  }

  /// Replaces the axes by places among the batches, and along one or two other groups of axes.
  Rewriter at(const Index& batch, const Exprs& first, const Index& along, const Exprs& second = {},
              const Index& alongSecond = 0) const {
    Rewriter rewriter(axes.batch, unflatten(batch, extentsOf(axes.batch)));
    rewriter.bind(first, unflatten(along, extentsOf(first)));
    rewriter.bind(second, unflatten(alongSecond, extentsOf(second)));
    return rewriter;
  }

  Expr left, right, value, accumulator, offset;
  ContractionAxes axes;
  Exprs depth;
};

/// The sums that a CPU's SIMD-group holds: `height` for each lane, with the lanes in `bands` that take rows in turn.
struct RegisterTile {
  int64_t height, bands;
};

/// With 16 vector registers, two bands make six rows of sums fit beside the operands.
RegisterTile chooseRegisterTile(const Machine& machine, int64_t rows) {
  constexpr RegisterTile kOneBand{.height = 8, .bands = 1}, kTwoBands{.height = 3, .bands = 2};
  const RegisterTile largest = machine.vectorRegisters > 16 || rows <= 2 ? kOneBand : kTwoBands;
  const int64_t turns = ceilDivide(rows, largest.bands);
  return {ceilDivide(turns, ceilDivide(turns, largest.height)), largest.bands};
}

/// A SIMD-group keeps a tile of the result in registers. It broadcasts the left operand, and streams the right one.
Launch inRegisters(Program& program, const Product& product, Ref root, const std::string& name) {
  const auto& [batches, rows, columns] = product.axes;
  const int64_t rowCount = volumeOf(rows), columnCount = volumeOf(columns);
  const auto [height, bands] = chooseRegisterTile(program.machine, rowCount);
  const int64_t width = kLanes / bands, tiles = ceilDivide(rowCount, height * bands),
                panels = ceilDivide(columnCount, width);

  Writer writer(program, root);
  const Expr batch = writer.declare(volumeOf(batches), "group.z");
  const Index lane = writer.bind(program.pool.variable(kLanes), "lane");
  const Index column = Index(writer.declare(panels, "group.y")) * width + writer.declare(width, writer(lane % width));
  const Index top =
      Index(writer.declare(tiles, "group.x")) * (height * bands) + writer.declare(bands, writer(lane / width));
  Indices ownRows;
  Exprs sums;
  for (int64_t i = 0; i < height; ++i) {
    ownRows.emplace_back(clampIndex((top + i * bands).in(program.pool), rowCount - 1));
    writer.line("float sum{} = 0;", i);
    sums.push_back(writer.bind(program.pool.accumulator(), format("sum{}", i)));
  }

  for (const Expr axis : product.depth) writer.loop(axis);
  const std::string right = writer(product.at(batch, columns, column)(product.right));
  for (int64_t i = 0; i < height; ++i) {
    writer.line("sum{0} = fma({1}, {2}, sum{0});", i, writer(product.at(batch, rows, ownRows[i])(product.left)), right);
  }
  for (size_t count = product.depth.size(); count > 0; --count) writer.close();

  const std::string place = writer(column);
  writer.open(format("if ({})", writer(program.pool.within(column, columnCount))));
  const Index inside = columnCount % width == 0 ? column : writer.declare(columnCount, place);
  for (int64_t i = 0; i < height; ++i) {
    Rewriter atElement = product.at(batch, rows, ownRows[i], columns, inside);
    atElement.replace(product.accumulator, sums[i]);
    writer.open(format("if ({})", writer(program.pool.within(top + i * bands, rowCount))));
    writer.store({atElement(product.offset)}, {atElement(product.value)});
    writer.close();
  }
  writer.close();
  return writer.finish(name, MTL::Size(tiles * kLanes, panels, volumeOf(batches)), MTL::Size(kLanes, 1, 1));
}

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

class TileWriter {
 public:
  TileWriter(Program& program, const Product& product, Ref root, Type type)
      : machine_(program.machine),
        pool_(program.pool),
        product_(product),
        type_(type),
        writer_(program, root),
        batch_(writer_.declare(volumeOf(product.axes.batch), "group.z")) {}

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

  /// Opens a lambda, and gives the place of each element that one call handles.
  std::vector<Rewriter> openLambda(const std::string& name, const char* more, const Exprs& majors, const Exprs& minors,
                                   bool isContiguous) {
    const int64_t width = isContiguous && volumeOf(minors) % kVector == 0 ? kVector : 1;
    writer_.open(format("const auto {} = [&](int major, int minor{})", name, more));
    const Expr major = writer_.bind(pool_.variable(volumeOf(majors)), "major");
    const Index minor = writer_.bind(pool_.variable(volumeOf(minors) / width), "minor");
    std::vector<Rewriter> places;
    places.reserve(width);
    for (int64_t i = 0; i < width; ++i) places.push_back(product_.at(batch_, majors, major, minors, minor * width + i));
    return places;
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

  std::string writeResult() {
    Exprs values;
    Indices offsets;
    for (Rewriter& place : openLambda("write", ", float4 sums", product_.axes.rows, product_.axes.columns, true)) {
      place.replace(product_.accumulator, writer_.bind(pool_.accumulator(), format("sums[{}]", values.size())));
      values.push_back(place(product_.value));
      offsets.emplace_back(place(product_.offset));
    }
    writer_.vectorizeReads(values);
    writer_.store(offsets, values);
    writer_.close("};");
    return format(", kResultWidth = {}", values.size());
  }

  const Machine& machine_;
  Pool& pool_;
  const Product& product_;
  Type type_;
  Writer writer_;
  Expr batch_;
};

}  // namespace

Launch generateProduct(Program& program, const Fusion& fusion, Layouts& layouts, const std::string& name) {
  const Product product(fusion, layouts);
  return program.machine.style == Style::cpu
             ? inRegisters(program, product, fusion.root, name)
             : TileWriter(program, product, fusion.root, fusion.chief->type).write(name);
}

}  // namespace smelt::graph
