// Copies of a tensor's slices, to the host and to other tensors.
#include <cstring>

#include "metal/encoder.hpp"
#include "metal/tensor.hpp"

namespace smelt::metal {
namespace {

using backend::TensorLayout;

/// Walks a slice's bytes in their order, as stretches with no gap.
class Stretches {
 public:
  /// `start` is in bytes.
  Stretches(uint64_t start, const TensorLayout& slice) : at_(start) {
    const uint64_t bits = backend::findTensorElement(slice.dataType)->bits;
    uint64_t elements = 1;
    for (const auto& [extent, stride] : std::span(slice.axes, slice.rank)) {
      if (outer_.empty() && stride == elements) {
        elements *= extent;
      } else if (extent != 1) {
        outer_.push_back({extent, wholeBytes(stride * bits)});
      }
      total_ *= extent;
    }
    left_ = length_ = wholeBytes(elements * bits);
    total_ = total_ * bits / 8;
  }

  static uint64_t wholeBytes(uint64_t bits) {
    if (bits % 8 != 0) fail(ErrorKind::misuse, "a slice of 4-bit elements must start and end at whole bytes");
    return bits / 8;
  }

  uint64_t total() const { return total_; }
  runtime::ByteRange current() const { return {at_ + length_ - left_, at_ + length_}; }

  /// By at most the rest of the current stretch.
  void advance(uint64_t bytes) {
    left_ -= bytes;
    if (left_ != 0) return;
    left_ = length_;
    for (Axis& axis : outer_) {
      at_ += axis.stride;
      if (++axis.index < axis.extent) return;
      at_ -= axis.stride * std::exchange(axis.index, 0);
    }
  }

 private:
  struct Axis {
    uint64_t extent, stride, index = 0;
  };

  uint64_t at_, length_, left_, total_ = 1;
  std::vector<Axis> outer_;
};

const Extents& forEachAxis(const MTL::TensorExtents* extents, const TensorLayout& layout, std::string_view what) {
  const Extents& values = valuesOf(extents, what);
  if (values.size() != layout.rank)
    fail(ErrorKind::misuse, "the {} has rank {}, but the tensor has {}", what, values.size(), uint64_t{layout.rank});
  return values;
}

/// Its `data` is its offset in the tensor's buffer.
TensorLayout sliceOf(const TensorObject& tensor, const MTL::TensorExtents* origin,
                     const MTL::TensorExtents* dimensions) {
  TensorLayout slice = tensor.data->layout;
  const Extents& first = forEachAxis(origin, slice, "slice's origin");
  const Extents& sizes = forEachAxis(dimensions, slice, "slice's size");
  uint64_t skipped = 0;
  for (size_t axis = 0; axis < slice.rank; ++axis) {
    const auto extent = static_cast<int64_t>(slice.axes[axis].extent);
    if (first[axis] < 0 || sizes[axis] < 0 || sizes[axis] > extent - first[axis])
      fail(ErrorKind::misuse, "the slice has {} elements from {} on in dimension {}, but the tensor has {}",
           sizes[axis], first[axis], axis, extent);
    skipped += first[axis] * slice.axes[axis].stride;
    slice.axes[axis].extent = sizes[axis];
  }
  slice.data = tensor.data->offset + Stretches::wholeBytes(skipped * backend::findTensorElement(slice.dataType)->bits);
  return slice;
}

/// Calls copy(source offset, destination range) for each piece.
template <class Copy>
void forEachPiece(const TensorLayout& source, const TensorLayout& destination, const Copy& copy) {
  Stretches from(source.data, source), to(destination.data, destination);
  if (from.total() != to.total())
    fail(ErrorKind::misuse, "the source's slice has {} bytes, but the destination's has {}", from.total(), to.total());
  for (uint64_t done = 0; done < from.total();) {
    const uint64_t size = std::min(from.current().size(), to.current().size());
    copy(from.current().begin, runtime::ByteRange{0, size}.movedBy(to.current().begin));
    from.advance(size);
    to.advance(size);
    done += size;
  }
}

/// The slice as the program lays it out at `bytes`.
TensorLayout onHost(const TensorObject& tensor, TensorLayout slice, const void* bytes,
                    const MTL::TensorExtents* strides) {
  if (tensor.buffer->isPrivate()) fail(ErrorKind::misuse, "the tensor is private: copy it to a shared one");
  const Extents& steps = forEachAxis(strides, slice, "list of strides");
  for (size_t axis = 0; axis < slice.rank; ++axis) {
    if (steps[axis] < 0) fail(ErrorKind::misuse, "stride {} is {}, but cannot be negative", axis, steps[axis]);
    slice.axes[axis].stride = steps[axis];
  }
  slice.data = reinterpret_cast<uint64_t>(required(bytes, "pointer to the bytes"));
  return slice;
}

/// Makes the piece the next row of `copy`, if it can be.
bool extend(runtime::Copy& copy, uint64_t source, runtime::ByteRange piece) {
  if (piece.size() != copy.range.size()) return false;
  backend::Rows& rows = copy.rows;
  if (rows.count == 1) rows = {1, source - copy.sourceOffset, piece.begin - copy.range.begin};
  if (source != copy.sourceOffset + rows.count * rows.sourcePitch ||
      piece.begin != copy.range.begin + rows.count * rows.destinationPitch)
    return false;
  ++rows.count;
  return true;
}

}  // namespace
}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
using smelt::runtime::ByteRange;

void Tensor::getBytes(void* bytes, const TensorExtents* strides, const TensorExtents* origin,
                      const TensorExtents* dimensions) {
  if (!impl(this)) return;
  reporting("getBytes", [&] {
    const TensorLayout slice = sliceOf(*impl(this), origin, dimensions);
    forEachPiece(slice, onHost(*impl(this), slice, bytes, strides), [&](uint64_t source, ByteRange piece) {
      std::memmove(reinterpret_cast<void*>(piece.begin), impl(this)->buffer->contents() + source, piece.size());
    });
  });
}

void Tensor::replaceSliceOrigin(const TensorExtents* origin, const TensorExtents* dimensions, const void* bytes,
                                const TensorExtents* strides) {
  if (!impl(this)) return;
  reporting("replaceSliceOrigin", [&] {
    const TensorLayout slice = sliceOf(*impl(this), origin, dimensions);
    forEachPiece(onHost(*impl(this), slice, bytes, strides), slice, [&](uint64_t source, ByteRange piece) {
      std::memmove(impl(this)->buffer->contents() + piece.begin, reinterpret_cast<const void*>(source), piece.size());
    });
  });
}

void BlitCommandEncoder::copyFromTensor(const Tensor* source, const TensorExtents* sourceOrigin,
                                        const TensorExtents* sourceDimensions, const Tensor* destination,
                                        const TensorExtents* origin, const TensorExtents* dimensions) {
  encode(impl(this), "copyFromTensor", [&](EncoderObject& self) {
    const TensorObject& from = self.use(source, "source");
    const TensorObject& to = self.use(destination, "destination");
    if (source->dataType() != destination->dataType())
      smelt::fail(smelt::ErrorKind::misuse, "the source holds {}, but the destination holds {}",
                  smelt::backend::findTensorElement(source->dataType())->spelling,
                  smelt::backend::findTensorElement(destination->dataType())->spelling);
    std::vector<smelt::runtime::Copy> copies;
    forEachPiece(sliceOf(from, sourceOrigin, sourceDimensions), sliceOf(to, origin, dimensions),
                 [&](uint64_t first, ByteRange piece) {
                   if (copies.empty() || !extend(copies.back(), first, piece))
                     copies.push_back({from.buffer, first, to.buffer, piece});
                 });
    for (smelt::runtime::Copy& copy : copies) self.recordRows(std::move(copy));
  });
}

}  // namespace MTL
