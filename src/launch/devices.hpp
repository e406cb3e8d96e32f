// Choosing and describing devices. Failures are thrown as Error, of kind device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace MTL {
class Device;
}

namespace smelt::runtime {
class Device;
}

namespace smelt::launch {

/// Only a name outside the library. Each lives as long as the process.
using Device = runtime::Device;

/// As SMELT_DEVICE spells it: "cpu", "cuda:0".
const std::string& idOf(const Device& device);
MTL::Device* metalDevice(Device& device);

struct DeviceDescription {
  std::string id;
  std::string name;
  std::string architecture;
  uint64_t memoryBytes = 0;
};
DeviceDescription describe(const Device& device);

/// How the host's writes to a shared buffer reach a device.
enum class Sharing : uint8_t {
  direct,    // it uses the host's memory
  tracked,   // with userfaultfd
  compared,  // with an earlier copy
};
Sharing sharingOf(const Device& device);

/// The GPUs, then the CPU.
std::vector<Device*> allDevices();
/// What is wrong with the driver or with each GPU that allDevices leaves out, or why there is no GPU. Else empty.
const std::string& whyNoGpu();
/// Whether the machine has no NVIDIA GPU at all, as opposed to one that cannot be used.
bool isGpuAbsent();

/// `name` is as in Options::device. If it is empty the options choose, and `preferred` is taken where they do not.
Device& chooseDevice(const std::string& name = {}, Device* preferred = nullptr);
/// The GPU that holds another library's array.
Device& gpuNumbered(int number);

/// A stream with no work of its own, which another library can order after its work on a GPU.
uintptr_t meetingStream(Device& gpu);

}  // namespace smelt::launch
