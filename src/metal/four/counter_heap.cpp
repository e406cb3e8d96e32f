#include "metal/four/command_buffer.hpp"
#include "metal/library.hpp"

namespace smelt::metal {
namespace {

struct HeapDescriptorObject final : Descriptor<HeapDescriptorObject> {
  SMELT_CLASS(MTL4CounterHeapDescriptor)
  MTL4::CounterHeapType type = MTL4::CounterHeapTypeInvalid;
  NS::UInteger count = 0;
};

}  // namespace

SMELT_HANDLE(MTL4::CounterHeapDescriptor, HeapDescriptorObject)

}  // namespace smelt::metal

using namespace smelt::metal;

namespace MTL {

MTL4::CounterHeap* Device::newCounterHeap(const MTL4::CounterHeapDescriptor* descriptor, NS::Error** error) {
  return compiling("newCounterHeap", error, [&] {
    if (required(descriptor, "descriptor")->type() != MTL4::CounterHeapTypeTimestamp)
      smelt::fail(smelt::ErrorKind::misuse, "the type is {}, but must be CounterHeapTypeTimestamp",
                  static_cast<int64_t>(descriptor->type()));
    auto heap = std::make_unique<CounterHeapObject>(required(this, "device"));
    heap->samples = NS::TransferPtr(handle(new SampleBufferObject(this, descriptor->count(), StorageModeShared)));
    handle(heap.get())->invalidateCounterRange({0, descriptor->count()});
    return handle(heap.release());
  });
}

NS::UInteger Device::sizeOfCounterHeapEntry(MTL4::CounterHeapType type) {
  return impl(this) && type == MTL4::CounterHeapTypeTimestamp ? sizeof(MTL4::TimestampHeapEntry) : 0;
}

}  // namespace MTL

namespace MTL4 {

SMELT_ALLOC_INIT(CounterHeapDescriptor)
SMELT_PROPERTY(CounterHeapDescriptor, CounterHeapType, type, setType)
SMELT_PROPERTY(CounterHeapDescriptor, NS::UInteger, count, setCount)

SMELT_LABEL(CounterHeap)
SMELT_GETTER(CounterHeap, type, CounterHeapTypeTimestamp)
SMELT_GETTER(CounterHeap, count, self->samples->sampleCount())

NS::Data* CounterHeap::resolveCounterRange(NS::Range range) {
  return impl(this) ? impl(this)->samples->resolveCounterRange(range) : nullptr;
}

void CounterHeap::invalidateCounterRange(NS::Range range) {
  if (!impl(this)) return;
  const SampleBufferObject& buffer = *impl(impl(this)->samples.get());
  reporting("invalidateCounterRange", [&] {
    buffer.checkRange(range);
    for (size_t index = 0; index < range.length; ++index) buffer.samples->set(range.location + index, 0);
  });
}

}  // namespace MTL4
