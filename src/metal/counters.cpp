#include "metal/counters.hpp"

#include "runtime/settings.hpp"

namespace smelt::metal {
namespace {

constexpr size_t kMaxSamples = 4096;

struct SampleBufferDescriptorObject final : Descriptor<SampleBufferDescriptorObject> {
  SMELT_CLASS(MTLCounterSampleBufferDescriptor)
  Ref<MTL::CounterSet> counterSet;
  NS::UInteger sampleCount = 0;
  MTL::StorageMode storageMode = MTL::StorageModeShared;
};

struct CounterObject final : Object {
  SMELT_CLASS(MTLCounter)
};

struct CounterSetObject final : Object {
  SMELT_CLASS(MTLCounterSet)
};

/// A list of one object that lives as long as the process. There is one counter set, with one counter.
NS::Array* immortalList(Object* element) {
  element->makeImmortal();
  NS::Array* list = transfer(makeArray({retained(handle(element))}));
  impl(list)->makeImmortal();
  return list;
}

size_t checkedCount(size_t count) {
  if (count == 0 || count > kMaxSamples)
    fail(ErrorKind::misuse, "the sample count is {}, but must be from 1 to {}", count, kMaxSamples);
  return count;
}

MTL::CounterSampleBufferError sampleErrorOf(ErrorKind kind) {
  return kind == ErrorKind::outOfMemory ? MTL::CounterSampleBufferErrorOutOfMemory
                                        : MTL::CounterSampleBufferErrorInvalid;
}

}  // namespace

SMELT_HANDLE(MTL::CounterSampleBufferDescriptor, SampleBufferDescriptorObject)

SampleBufferObject::SampleBufferObject(MTL::Device* owner, size_t count, MTL::StorageMode storage)
    : DeviceChild(owner), samples(std::make_shared<runtime::Samples>(checkedCount(count))), storageMode(storage) {
  runtime::noteTiming();
}

void SampleBufferObject::checkRange(NS::Range range) const {
  if (range.location > samples->count() || range.length > samples->count() - range.location) {
    fail(ErrorKind::misuse, "{} at index {}, but the sample buffer holds {}",
         range.length == 1 ? "a sample" : fmt::format("{} samples", range.length), range.location, samples->count());
  }
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_GETTER(Counter, name, CommonCounterTimestamp)
SMELT_GETTER(CounterSet, name, CommonCounterSetTimestamp)

NS::Array* CounterSet::counters() const {
  static NS::Array* const list = immortalList(new CounterObject);
  return impl(this) ? list : nullptr;
}

NS::Array* Device::counterSets() const {
  static NS::Array* const list = immortalList(new CounterSetObject);
  return impl(this) ? list : nullptr;
}

bool Device::supportsCounterSampling(CounterSamplingPoint point) {
  return impl(this) && (point == CounterSamplingPointAtStageBoundary ||
                        point == CounterSamplingPointAtDispatchBoundary || point == CounterSamplingPointAtBlitBoundary);
}

void Device::sampleTimestamps(Timestamp* cpuTimestamp, Timestamp* gpuTimestamp) {
  if (!impl(this)) return;
  const auto clocks = reporting("sampleTimestamps", [&] { return impl(this)->device.backend().sampleClocks(); });
  if (cpuTimestamp) *cpuTimestamp = clocks.host;
  if (gpuTimestamp) *gpuTimestamp = clocks.device;
}

std::uint64_t Device::queryTimestampFrequency() { return impl(this) ? 1'000'000'000 : 0; }

SMELT_ALLOC_INIT(CounterSampleBufferDescriptor)
SMELT_LABEL(CounterSampleBufferDescriptor)
SMELT_PROPERTY(CounterSampleBufferDescriptor, const CounterSet*, counterSet, setCounterSet)
SMELT_PROPERTY(CounterSampleBufferDescriptor, NS::UInteger, sampleCount, setSampleCount)
SMELT_PROPERTY(CounterSampleBufferDescriptor, StorageMode, storageMode, setStorageMode)

CounterSampleBuffer* Device::newCounterSampleBuffer(const CounterSampleBufferDescriptor* descriptor,
                                                    NS::Error** error) {
  return reporting("newCounterSampleBuffer", error, CounterErrorDomain, sampleErrorOf, [&] {
    required(required(descriptor, "descriptor")->counterSet(), "counter set");
    auto* buffer =
        new SampleBufferObject(required(this, "device"), descriptor->sampleCount(), descriptor->storageMode());
    buffer->setLabel(descriptor->label());
    return handle(buffer);
  });
}

SMELT_GETTER(CounterSampleBuffer, device, self->device)
SMELT_GETTER(CounterSampleBuffer, label, self->label())
SMELT_GETTER(CounterSampleBuffer, sampleCount, self->samples->count())

NS::Data* CounterSampleBuffer::resolveCounterRange(NS::Range range) {
  const auto* self = impl(this);
  if (!self) return nullptr;
  return reporting("resolveCounterRange", [&] {
    if (self->storageMode == StorageModePrivate) {
      smelt::fail(smelt::ErrorKind::misuse, "the sample buffer is private, so only a blit encoder can resolve it");
    }
    self->checkRange(range);
    const std::vector<uint64_t> values = self->samples->get(range.location, range.length);
    return NS::Data::data(values.data(), values.size() * sizeof(uint64_t));
  });
}

}  // namespace MTL
