#include "launch/devices.hpp"

#include "metal/interop.hpp"
#include "runtime/devices.hpp"
#include "runtime/memory/write_tracker.hpp"

namespace smelt::launch {

const std::string& idOf(const Device& device) { return device.info().id; }

MTL::Device* metalDevice(Device& device) { return metal::handleOf(device); }

DeviceDescription describe(const Device& device) {
  const backend::DeviceInfo& info = device.info();
  return {.id = info.id, .name = info.name, .architecture = device.architecture(), .memoryBytes = info.memoryBytes};
}

Sharing sharingOf(const Device& device) {
  if (!device.mirrorsMemory()) return Sharing::direct;
  return runtime::canTrackWrites() ? Sharing::tracked : Sharing::compared;
}

std::vector<Device*> allDevices() { return runtime::allDevices(); }

const std::string& whyNoGpu() { return runtime::whyNoCuda(); }

bool isGpuAbsent() { return runtime::isGpuAbsent(); }

Device& gpuNumbered(int number) {
  try {
    return runtime::findGpu(fmt::format("cuda:{}", number));
  } catch (const Error& error) {
    fail(ErrorKind::device, "the array is on cuda:{}, but {}", number, error.what());
  }
}

Device& chooseDevice(const std::string& name, Device* preferred) {
  const Options settings = options();
  const std::string& named = name.empty() ? settings.device : name;
  if (named.empty() && preferred && settings.check != Check::all) return *preferred;
  try {
    return runtime::findDevice(named);
  } catch (const Error& error) {
    throw Error(ErrorKind::device, error.what());
  }
}

uintptr_t meetingStream(Device& gpu) { return gpu.backend().foreignWork()->meetingStream(); }

}  // namespace smelt::launch
