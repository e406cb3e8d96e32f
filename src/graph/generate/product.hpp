// Kernels around a contraction. Matrix products, convolutions and Einsum all come here as rows, columns and depth, and
// differ only in the formulas that fetch an operand.
#pragma once

#include <algorithm>

#include "graph/generate/generate.hpp"

namespace smelt::graph {

struct Product {
  Product(const Fusion& fusion, Layouts& layouts)
      : left(layouts.lower(fusion.contraction->operands[0])),
        right(layouts.lower(fusion.contraction->operands[1])),
        value(layouts.lower(fusion.value)),
        accumulator(fusion.accumulator),
        axes(fusion.axes, fusion.contraction->operands[0], fusion.contraction->operands[1]),
        depth(fusion.contraction->bound()),
        root(fusion.root),
        type(fusion.chief->type) {
    Exprs order = fusion.axes;
    // Attention's heads lie within each row of its values. If its result has them so too, that is a plain matrix.
    Exprs inner = axes.batch;
    const int64_t rowStride = strideAlong(right, depth.back());
    std::erase_if(inner,
                  [&](Expr axis) { return rowStride == kMostElements || strideAlong(right, axis) >= rowStride; });
    inner.insert(inner.end(), axes.columns.begin(), axes.columns.end());
    std::erase_if(order, [&](Expr axis) { return std::ranges::count(inner, axis) != 0; });
    order.insert(order.end(), inner.begin(), inner.end());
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
  Ref root;
  Type type;  // of the operands
};

/// What the two kernels for a GPU share. They reach elements through lambdas, by a major and a minor index.
class ProductWriter {
 protected:
  ProductWriter(Program& program, const Product& product)
      : pool_(program.pool),
        product_(product),
        writer_(program, product.root),
        batch_(writer_.declare(volumeOf(product.axes.batch), "group.z")) {}

  /// Opens a lambda, and gives the place of each element that one call handles.
  std::vector<Rewriter> openLambda(const std::string& name, const char* more, const Exprs& majors, const Exprs& minors,
                                   bool isContiguous);
  /// Writes the lambda `write`, and returns its part of the kernel's sizes.
  std::string writeResult();

  Pool& pool_;
  const Product& product_;
  Writer writer_;
  Expr batch_;
};

/// With kernels/tensors.metal, if the operands are plain matrices and the product gains by it.
std::optional<Launch> inTensors(Program& program, const Product& product, const std::string& name);
/// With kernels/tiles.metal.
Launch inTiles(Program& program, const Product& product, const std::string& name);

}  // namespace smelt::graph
