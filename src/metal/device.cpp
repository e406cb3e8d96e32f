#include "metal/device.hpp"

#include <map>
#include <mutex>

#include "smelt/options.hpp"
#include "support/mac_model.hpp"
#include "support/workers.hpp"

namespace smelt::metal {
namespace {

struct ArchitectureObject final : Object {
  SMELT_CLASS(MTLArchitecture)
  explicit ArchitectureObject(std::string text) : name(makeString(std::move(text))) {}
  Ref<NS::String> name;
};

uint64_t registryNumber(const std::string& id) {
  const size_t colon = id.find(':');
  return colon == std::string::npos ? 0 : std::stoull(id.substr(colon + 1)) + 1;
}

}  // namespace

SMELT_HANDLE(MTL::Architecture, ArchitectureObject)

DeviceObject::DeviceObject(runtime::Device& wrapped)
    : device(wrapped),
      name(makeString(wrapped.info().name)),
      architecture(NS::TransferPtr(
          handle(new ArchitectureObject(macModel().architecture ? macModel().architecture : wrapped.architecture())))) {
  makeImmortal();
}

MTL::Device* handleOf(runtime::Device& device) {
  static std::mutex mutex;
  static auto* const objects = new std::map<runtime::Device*, DeviceObject>;
  const std::lock_guard lock(mutex);
  return handle(&objects->try_emplace(&device, device).first->second);
}

void DeviceChild::checkDevice(const MTL::Device* other, std::string_view what) const {
  if (device == other) return;
  fail(ErrorKind::misuse, "the {} belongs to {}, and cannot be used on {}", what, runtimeDevice().info().id,
       impl(other)->device.info().id);
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Device* CreateSystemDefaultDevice() {
  return reporting("CreateSystemDefaultDevice",
                   [] { return handleOf(smelt::runtime::findDevice(smelt::options().device)); });
}

NS::Array* CopyAllDevices() {
  return reporting("CopyAllDevices", [] {
    // Many programs take the first device, and SMELT_DEVICE should steer them too.
    smelt::runtime::Device& chosen = smelt::runtime::findDevice(smelt::options().device);
    std::vector<Ref<NS::Object>> devices{retained(handleOf(chosen))};
    for (auto* device : smelt::runtime::allDevices())
      if (device != &chosen) devices.emplace_back(retained(handleOf(*device)));
    return transfer(makeArray(std::move(devices)));
  });
}

SMELT_GETTER(Architecture, name, self->name)
SMELT_GETTER(Allocation, allocatedSize, self->allocatedSize())

SMELT_GETTER(Device, name, self->name)
SMELT_GETTER(Device, architecture, self->architecture)
SMELT_GETTER(Device, registryID, registryNumber(self->device.info().id))
SMELT_GETTER(Device, hasUnifiedMemory, self->device.info().sharesHostMemory)
SMELT_GETTER(Device, isHeadless, true)
SMELT_GETTER(Device, isLowPower, false)
SMELT_GETTER(Device, isRemovable, false)
SMELT_GETTER(Device, location, hasUnifiedMemory() ? DeviceLocationBuiltIn : DeviceLocationSlot)
SMELT_GETTER(Device, locationNumber, std::max<uint64_t>(registryID(), 1) - 1)
SMELT_GETTER(Device, maxTransferRate, 0)
SMELT_GETTER(Device, peerGroupID, 0)
SMELT_GETTER(Device, peerIndex, 0)
SMELT_GETTER(Device, peerCount, 0)
SMELT_GETTER(Device, supportsDynamicLibraries, false)
SMELT_GETTER(Device, supportsFunctionPointers, false)
SMELT_GETTER(Device, supportsRaytracing, false)
SMELT_GETTER(Device, argumentBuffersSupport, ArgumentBuffersTier2)
SMELT_GETTER(Device, maxThreadsPerThreadgroup,
             Size(smelt::msl::kMaxThreadsPerThreadgroup, smelt::msl::kMaxThreadsPerThreadgroup,
                  smelt::msl::kMaxThreadsPerThreadgroup))
SMELT_GETTER(Device, maxThreadgroupMemoryLength, smelt::backend::kMaxThreadgroupMemory)
SMELT_GETTER(Device, maxBufferLength, self->device.info().memoryBytes)
SMELT_GETTER(Device, recommendedMaxWorkingSetSize, self->device.info().memoryBytes / 4 * 3)
SMELT_GETTER(Device, currentAllocatedSize, self->device.allocatedBytes())

SMELT_GETTER(Device, maximumConcurrentCompilationTaskCount, smelt::threadCount())
SMELT_GETTER(Device, shouldMaximizeConcurrentCompilation, self->maximizesConcurrentCompilation.load())

void Device::setShouldMaximizeConcurrentCompilation(bool value) {
  if (impl(this)) impl(this)->maximizesConcurrentCompilation = value;
}

SMELT_GETTER(Device, readWriteTextureSupport, ReadWriteTextureTier2)
SMELT_GETTER(Device, maxArgumentBufferSamplerCount, 1024)  // an M1's. Smelt has no limit
SMELT_GETTER(Device, sparseTileSizeInBytes, 0)
SMELT_GETTER(Device, isDepth24Stencil8PixelFormatSupported, false)
SMELT_GETTER(Device, areRasterOrderGroupsSupported, false)
SMELT_GETTER(Device, areBarycentricCoordsSupported, false)
SMELT_GETTER(Device, areProgrammableSamplePositionsSupported, false)
SMELT_GETTER(Device, supports32BitFloatFiltering, true)
SMELT_GETTER(Device, supports32BitMSAA, false)
SMELT_GETTER(Device, supportsBCTextureCompression, false)
SMELT_GETTER(Device, supportsFunctionPointersFromRender, false)
SMELT_GETTER(Device, supportsPrimitiveMotionBlur, false)
SMELT_GETTER(Device, supportsPullModelInterpolation, false)
SMELT_GETTER(Device, supportsQueryTextureLOD, false)
SMELT_GETTER(Device, supportsRaytracingFromRender, false)
SMELT_GETTER(Device, supportsRenderDynamicLibraries, false)
SMELT_GETTER(Device, supportsShaderBarycentricCoordinates, false)

bool Device::supportsRasterizationRateMap(NS::UInteger) { return false; }
bool Device::supportsTextureSampleCount(NS::UInteger count) {
  return impl(this) && (count == 1 || count == 2 || count == 4);
}
bool Device::supportsVertexAmplificationCount(NS::UInteger) { return false; }

bool Device::supportsFeatureSet(FeatureSet features) {
  return impl(this) && features >= FeatureSet_macOS_GPUFamily1_v1 && features <= FeatureSet_macOS_GPUFamily2_v1;
}

bool Device::supportsFamily(GPUFamily family) {
  const auto isIn = [&](GPUFamily first, GPUFamily last) { return family >= first && family <= last; };
  if (!impl(this)) return false;
  const smelt::MacModel& model = smelt::macModel();
  return (isIn(GPUFamilyApple1, static_cast<GPUFamily>(GPUFamilyApple1 - 1 + model.appleFamily)) ||
          isIn(GPUFamilyMac1, GPUFamilyMac2) || isIn(GPUFamilyCommon1, GPUFamilyCommon3) || family == GPUFamilyMetal3 ||
          (family == GPUFamilyMetal4 && model.hasMetal4));
}

}  // namespace MTL
