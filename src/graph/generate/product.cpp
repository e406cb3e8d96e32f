#include "graph/generate/product.hpp"

namespace smelt::graph {
namespace {

using fmt::format;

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
Launch inRegisters(Program& program, const Product& product, const std::string& name) {
  const auto& [batches, rows, columns] = product.axes;
  const int64_t rowCount = volumeOf(rows), columnCount = volumeOf(columns);
  const auto [height, bands] = chooseRegisterTile(program.machine, rowCount);
  const int64_t width = kLanes / bands, tiles = ceilDivide(rowCount, height * bands),
                panels = ceilDivide(columnCount, width);

  Writer writer(program, product.root);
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

}  // namespace

std::vector<Rewriter> ProductWriter::openLambda(const std::string& name, const char* more, const Exprs& majors,
                                                const Exprs& minors, bool isContiguous) {
  const int64_t width = isContiguous && volumeOf(minors) % kVector == 0 ? kVector : 1;
  writer_.open(format("const auto {} = [&](int major, int minor{})", name, more));
  const Expr major = writer_.bind(pool_.variable(volumeOf(majors)), "major");
  const Index minor = writer_.bind(pool_.variable(volumeOf(minors) / width), "minor");
  std::vector<Rewriter> places;
  places.reserve(width);
  for (int64_t i = 0; i < width; ++i) places.push_back(product_.at(batch_, majors, major, minors, minor * width + i));
  return places;
}

std::string ProductWriter::writeResult() {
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

Launch generateProduct(Program& program, const Fusion& fusion, Layouts& layouts, const std::string& name) {
  const Product product(fusion, layouts);
  if (program.machine.style == Style::cpu) return inRegisters(program, product, name);
  if (const auto launch = inTensors(program, product, name)) return *launch;
  return inTiles(program, product, name);
}

}  // namespace smelt::graph
