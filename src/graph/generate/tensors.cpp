#include "graph/generate/product.hpp"

namespace smelt::graph {
namespace {

using fmt::format;

struct TensorTile {
  int64_t rows, columns, simdgroups;
};

/// The largest first.
constexpr TensorTile kTensorTiles[] = {{128, 128, 8}, {128, 64, 8}, {64, 64, 4}, {64, 32, 4}};
constexpr int64_t kElementsInCopy = 8;
constexpr int64_t kLeastTensorDepth = 32;

/// A tile's share of an operand, as it lies in memory.
struct Matrix {
  Ref stage;
  Index start;
  int64_t stride;
  bool depthIsInner;
};

class TensorWriter : ProductWriter {
 public:
  TensorWriter(Program& program, const Product& product, const TensorTile& tile)
      : ProductWriter(program, product),
        tile_(tile),
        down_(ceilDivide(volumeOf(product.axes.rows), tile.rows)),
        across_(ceilDivide(volumeOf(product.axes.columns), tile.columns)) {}

  int64_t threadgroups() const { return down_ * across_ * batch_->extent(); }

  std::optional<Launch> write(const std::string& name) {
    const auto& [batches, rows, columns] = product_.axes;
    // Neighbouring threadgroups share rows of the left operand.
    const Index row = Index(writer_.declare(down_, format("group.x / {}", across_))) * tile_.rows;
    const Index column = Index(writer_.declare(across_, format("group.x % {}", across_))) * tile_.columns;
    const auto left = matrixOf(product_.left, rows, row, tile_.rows),
               right = matrixOf(product_.right, columns, column, tile_.columns);
    if (!left || !right) return std::nullopt;

    const std::string sizes =
        format(
            "kRows = {}, kColumns = {}, kDepth = {}, kTileRows = {}, kTileColumns = {}, kSimdgroups = {}, "
            "kLeftStride = {}, kRightStride = {}, kLeftTransposed = {:d}, kRightTransposed = {:d}",
            volumeOf(rows), volumeOf(columns), volumeOf(product_.depth), tile_.rows, tile_.columns, tile_.simdgroups,
            left->stride, right->stride, !left->depthIsInner, right->depthIsInner) +
        writeResult();
    writer_.line("multiply_tensors<Sizes>({}, {}, write, {}, {});", addressOf(*left), addressOf(*right), writer_(row),
                 writer_(column));
    const int64_t threads = tile_.simdgroups * kLanes;
    return writer_.finish(
        name, MTL::Size(across_ * down_ * threads, 1, batch_->extent()), MTL::Size(threads, 1, 1),
        format("{}\nstruct Sizes {{\n  enum : int {{ {} }};\n}};\n", kernelFile("tensors.metal"), sizes));
  }

 private:
  std::string addressOf(const Matrix& matrix) {
    return format("{} + {}", writer_.bufferOf(matrix.stage), writer_(matrix.start));
  }

  /// Of the `count` lines from `first` on. Empty unless they can be copied in whole pieces.
  std::optional<Matrix> matrixOf(Expr operand, const Exprs& lines, const Index& first, int64_t count) {
    if (operand->op != Op::read || operand->stage->type != product_.type) return std::nullopt;
    if (const Expr offset = operand->operands[0]; offset->low < 0 || offset->high >= operand->stage->count)
      return std::nullopt;
    const Expr line = pool_.variable(std::min(count, volumeOf(lines))), step = pool_.variable(volumeOf(product_.depth));
    const Index offset = product_.at(batch_, lines, first + line, product_.depth, step)(operand->operands[0]);
    Index start = offset.constant();
    int64_t lineStride = 0, stepStride = 0;
    for (const auto& [term, factor] : offset.terms()) {
      if (term == line || term == step)
        (term == line ? lineStride : stepStride) = factor;
      else if (term->uses(line) || term->uses(step) || factor % kElementsInCopy != 0)
        return std::nullopt;
      else
        start = start + Index(term) * factor;
    }
    const auto [inner, outer] = std::minmax(lineStride, stepStride);
    if (inner != 1 || outer % kElementsInCopy != 0 || start.constant() % kElementsInCopy != 0) return std::nullopt;
    return Matrix{operand->stage, start, outer, stepStride == 1};
  }

  TensorTile tile_;
  int64_t down_, across_;
};

}  // namespace

std::optional<Launch> inTensors(Program& program, const Product& product, const std::string& name) {
  if (!program.machine.likesTensors || sizeOf(product.type) != 2 || volumeOf(product.depth) < kLeastTensorDepth)
    return std::nullopt;
  for (const TensorTile& tile : kTensorTiles) {
    if (2 * volumeOf(product.axes.rows) <= tile.rows || 2 * volumeOf(product.axes.columns) <= tile.columns) continue;
    TensorWriter writer(program, product, tile);
    const bool isSmallest = &tile == std::end(kTensorTiles) - 1;
    if (!isSmallest && writer.threadgroups() < program.machine.multiprocessors) continue;
    if (const auto launch = writer.write(name)) return launch;
  }
  return std::nullopt;
}

}  // namespace smelt::graph
