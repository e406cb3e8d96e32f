#include "metal/tensor.hpp"

#include "metal/validation.hpp"

namespace smelt::metal {
namespace {

using backend::TensorLayout;

constexpr uint64_t kMostElements = uint64_t{1} << 48;
constexpr uint64_t kLearningRowBytes = 64;

struct ExtentsObject final : Object {
  SMELT_CLASS(MTLTensorExtents)
  Extents values;
};

struct TensorDescriptorObject final : Descriptor<TensorDescriptorObject> {
  SMELT_CLASS(MTLTensorDescriptor)
  Ref<MTL::TensorExtents> dimensions = makeExtents({1});
  Ref<MTL::TensorExtents> strides;
  MTL::TensorDataType dataType = MTL::TensorDataTypeFloat32;
  MTL::TensorUsage usage = MTL::TensorUsageCompute | MTL::TensorUsageRender;
  MTL::StorageMode storageMode = MTL::StorageModeShared;
  MTL::CPUCacheMode cpuCacheMode = MTL::CPUCacheModeDefaultCache;
  MTL::HazardTrackingMode hazardTrackingMode = MTL::HazardTrackingModeDefault;
};

uint64_t checkedProduct(uint64_t one, uint64_t other) {
  if (other != 0 && one > kMostElements / other)
    fail(ErrorKind::misuse, "the tensor spans {} times {} elements, and the limit is {}", one, other, kMostElements);
  return one * other;
}

/// With no gaps, unless the descriptor has strides.
TensorLayout layoutOf(const MTL::TensorDescriptor* descriptor) {
  const Extents& dimensions = valuesOf(required(descriptor, "descriptor")->dimensions(), "descriptor's dimensions");
  const backend::TensorElement* element = backend::findTensorElement(descriptor->dataType());
  if (!element)
    fail(ErrorKind::misuse, "the dataType is {}, which is not one of Metal's",
         static_cast<int64_t>(descriptor->dataType()));
  const Extents* strides = descriptor->strides() ? &valuesOf(descriptor->strides(), "strides") : nullptr;
  if (strides && strides->size() != dimensions.size())
    fail(ErrorKind::misuse, "there are {} dimensions, but {} strides", dimensions.size(), strides->size());

  TensorLayout layout{.dataType = element->dataType, .rank = dimensions.size()};
  uint64_t least = 1;
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (dimensions[axis] < 1)
      fail(ErrorKind::misuse, "dimension {} is {}, but must be at least 1", axis, dimensions[axis]);
    const int64_t stride = strides ? (*strides)[axis] : static_cast<int64_t>(least);
    if (std::cmp_less(stride, least) || (axis == 0 && stride != 1))
      fail(ErrorKind::misuse, "stride {} is {}, but must be {}{}", axis, stride, axis == 0 ? "" : "at least ", least);
    if (axis != 0 && stride * element->bits % 8 != 0)
      fail(ErrorKind::misuse, "stride {} is {}, but rows of 4-bit elements must start at whole bytes", axis, stride);
    layout.axes[axis] = {static_cast<uint64_t>(dimensions[axis]), static_cast<uint64_t>(stride)};
    least = checkedProduct(stride, dimensions[axis]);
  }
  if (strides && layout.rank > 1 && (descriptor->usage() & MTL::TensorUsageMachineLearning) != 0 &&
      layout.axes[1].stride * element->bits / 8 % kLearningRowBytes != 0)
    fail(ErrorKind::misuse, "stride 1 is {} bytes, but TensorUsageMachineLearning needs a multiple of {}",
         layout.axes[1].stride * element->bits / 8, kLearningRowBytes);
  return layout;
}

template <class Make>
MTL::Tensor* makeTensor(NS::Error** error, const Make& make) {
  const auto codeOf = [](ErrorKind kind) {
    return kind == ErrorKind::misuse ? MTL::TensorErrorInvalidDescriptor : MTL::TensorErrorInternalError;
  };
  return reporting("newTensor", error, MTL::TensorDomain, codeOf, [&] { return handle(make()); });
}

}  // namespace

SMELT_HANDLE(MTL::TensorExtents, ExtentsObject)
SMELT_HANDLE(MTL::TensorDescriptor, TensorDescriptorObject)

Ref<MTL::TensorExtents> makeExtents(Extents values) {
  auto* extents = new ExtentsObject;
  extents->values = std::move(values);
  return NS::TransferPtr(handle(extents));
}

const Extents& valuesOf(const MTL::TensorExtents* extents, std::string_view what) {
  return impl(required(extents, what))->values;
}

uint64_t spanOf(const TensorLayout& layout) {
  uint64_t elements = 1;
  for (const auto& [extent, stride] : std::span(layout.axes, layout.rank)) {
    if (extent == 0) return 0;
    elements += checkedProduct(extent - 1, stride);
  }
  return (elements * backend::findTensorElement(layout.dataType)->bits + 7) / 8;
}

TensorData::TensorData(std::shared_ptr<runtime::Buffer> memory, uint64_t offset, const TensorLayout& shape)
    : HandleTarget(std::move(memory), offset), layout(shape) {
  layout.data = buffer->address() + offset;
}

TensorObject::TensorObject(MTL::Device* owner, const MTL::TensorDescriptor& descriptor, MTL::ResourceOptions modes,
                           std::shared_ptr<TensorData> elements, const MTL::Buffer* source)
    : ResourceObject(owner, elements->buffer, modes),
      data(std::move(elements)),
      dimensions(retained(descriptor.dimensions())),
      strides(source ? retained(descriptor.strides()) : nullptr),
      usage(descriptor.usage()) {
  data->suitsKernels = (usage & MTL::TensorUsageCompute) != 0;
  source ? lieIn(source) : own({});
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
using smelt::ErrorKind;

SMELT_ALLOC_INIT(TensorExtents)
SMELT_GETTER(TensorExtents, rank, self->values.size())

TensorExtents* TensorExtents::init(NS::UInteger rank, const NS::Integer* values) {
  if (!impl(this)) return nullptr;
  TensorExtents* made = reporting("TensorExtents::init", [&] {
    if (rank > MTL_TENSOR_MAX_RANK)
      smelt::fail(ErrorKind::misuse, "the rank is {}, and the limit is {}", rank, MTL_TENSOR_MAX_RANK);
    if (rank != 0) impl(this)->values.assign(required(values, "pointer to the values"), values + rank);
    return this;
  });
  if (!made) release();
  return made;
}

NS::Integer TensorExtents::extentAtDimensionIndex(NS::UInteger index) {
  return index < rank() ? impl(this)->values[index] : -1;
}

SMELT_ALLOC_INIT(TensorDescriptor)
SMELT_PROPERTY(TensorDescriptor, const TensorExtents*, dimensions, setDimensions)
SMELT_PROPERTY(TensorDescriptor, const TensorExtents*, strides, setStrides)
SMELT_PROPERTY(TensorDescriptor, TensorDataType, dataType, setDataType)
SMELT_PROPERTY(TensorDescriptor, TensorUsage, usage, setUsage)
SMELT_RESOURCE_MODES(TensorDescriptor)

Tensor* Device::newTensor(const TensorDescriptor* descriptor, NS::Error** error) {
  return makeTensor(error, [&] {
    const TensorLayout layout = layoutOf(descriptor);
    if (descriptor->strides())
      tolerate("", "newTensor", "newTensor is given strides, which are only for a tensor in a buffer", "They are used");
    const ResourceOptions options =
        checkedOptions(spanOf(layout), descriptor->resourceOptions(), HazardTrackingModeTracked);
    const auto memory = allocateBuffer(impl(required(this, "device"))->device, spanOf(layout));
    return new TensorObject(this, *descriptor, options, std::make_shared<TensorData>(memory, 0, layout), nullptr);
  });
}

SizeAndAlign Device::tensorSizeAndAlign(const TensorDescriptor* descriptor) {
  if (!impl(this)) return {};
  return reporting("tensorSizeAndAlign",
                   [&] { return heapBufferSizeAndAlign(spanOf(layoutOf(descriptor)), descriptor->resourceOptions()); });
}

Tensor* Buffer::newTensor(const TensorDescriptor* descriptor, NS::UInteger offset, NS::Error** error) {
  return makeTensor(error, [&] {
    const BufferObject& source = *impl(required(this, "buffer"));
    const TensorLayout layout = layoutOf(descriptor);
    if (!descriptor->strides() && layout.rank > 1) smelt::fail(ErrorKind::misuse, "a tensor in a buffer needs strides");
    if (descriptor->storageMode() != storageMode())
      smelt::fail(ErrorKind::misuse, "the descriptor's storageMode is {}, but the buffer's is {}",
                  static_cast<int>(descriptor->storageMode()), static_cast<int>(storageMode()));
    if (const uint64_t size = (smelt::backend::findTensorElement(layout.dataType)->bits + 7) / 8; offset % size != 0)
      smelt::fail(ErrorKind::misuse, "the offset is {}, but must be a multiple of an element's {} bytes", offset, size);
    source.checkedRange(offset, spanOf(layout), "buffer");
    return new TensorObject(source.device, *descriptor, source.options,
                            std::make_shared<TensorData>(source.buffer, offset, layout), this);
  });
}

SMELT_GETTER(Tensor, dimensions, self->dimensions)
SMELT_GETTER(Tensor, strides, self->strides)
SMELT_GETTER(Tensor, dataType, uint64_t{self->data->layout.dataType})
SMELT_GETTER(Tensor, usage, self->usage)
SMELT_GETTER(Tensor, buffer, self->root)
SMELT_GETTER(Tensor, bufferOffset, self->data->offset)
SMELT_GETTER(Tensor, gpuResourceID,
             ResourceID{reporting("gpuResourceID", [&] { return self->data->storedLayout()->address(); })})

}  // namespace MTL
