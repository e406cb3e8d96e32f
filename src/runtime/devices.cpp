#include "runtime/devices.hpp"

#include "devices/cpu/device.hpp"
#include "devices/cuda/device.hpp"
#include "runtime/memory/buffer.hpp"
#include "runtime/observer.hpp"
#include "runtime/settings.hpp"
#include "support/error.hpp"
#include "support/switches.hpp"

namespace smelt::runtime {
namespace {

struct Gpus {
  Gpus() {
    try {
      cuda::Gpus found = cuda::findGpus();
      for (auto& backend : found.usable) devices.push_back(new Device(std::move(backend)));
      unusable = std::move(found.unusable);
      for (const auto& [id, reason] : unusable) problems += (problems.empty() ? "" : "; ") + reason;
    } catch (const Error& error) {
      problems = error.what();
      areAbsent = error.kind() == ErrorKind::notFound;
    }
  }

  std::vector<Device*> devices;
  std::map<std::string, std::string> unusable;
  std::string problems;
  bool areAbsent = false;
};

// Neither is ever destroyed: other threads and static objects may use them while the process exits.
const Gpus& gpus() {
  static const auto* const instance = new Gpus;
  return *instance;
}

Device& cpuDevice() {
  static auto* const instance = new Device(cpu::makeDevice());
  return *instance;
}

}  // namespace

Device::Device(std::unique_ptr<backend::Device> backend)
    : backend_(std::move(backend)),
      mirrorsMemory_(!info().sharesHostMemory || isOn(Switch::separateMemory)),
      transfers_(*backend_) {}

std::string Device::architecture() const {
  const backend::Target target = backend_->target();
  return target.processor.empty() ? "x86-64" : target.processor.substr(0, target.processor.find('a'));
}

backend::Memory Device::allocate(uint64_t size, backend::Users users) {
  const uint64_t capacity = info().memoryBytes;
  if (size > capacity) {
    fail(ErrorKind::outOfMemory, "out of memory: {} bytes were asked for, and {} has {}", size, info().id, capacity);
  }
  const uint64_t inUse = allocatedBytes_.fetch_add(size);
  backend::Memory memory;
  try {
    if (inUse + size > capacity) fail(ErrorKind::outOfMemory, "out of memory");
    if (!mirrorsMemory_) memory = observer().allocate(size);
    if (!memory) memory = backend_->allocate(size, users);
  } catch (const Error& error) {
    allocatedBytes_ -= size;
    fail(error.kind(), "{}: {} bytes were asked for, and this process uses {} of the {} on {}", error.what(), size,
         inUse, capacity, info().id);
  }
  return {memory.get(), [this, size, memory](void*) { allocatedBytes_ -= size; }};
}

void Device::addAddressable(const std::shared_ptr<Buffer>& buffer) {
  const std::lock_guard lock(mutex_);
  addressable_.emplace(std::pair(buffer->address(), buffer.get()), buffer);
}

void Device::removeAddressable(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  addressable_.erase({buffer.address(), &buffer});
}

std::vector<std::shared_ptr<Buffer>> Device::addressable() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Buffer>> buffers;
  buffers.reserve(addressable_.size());
  for (const auto& [key, buffer] : addressable_) buffers.push_back(buffer);
  return buffers;
}

std::shared_ptr<Buffer> Device::findAddressable(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  // Buffers may lie over each other, so the nearest need not reach that far.
  for (auto next = addressable_.lower_bound({address + 1, nullptr}); next != addressable_.begin();)
    if (const auto& buffer = (--next)->second; address - buffer->address() <= buffer->length()) return buffer;
  return nullptr;
}

std::vector<Device*> allDevices() {
  std::vector<Device*> devices = checkLevel() == Check::all ? std::vector<Device*>() : gpus().devices;
  devices.push_back(&cpuDevice());
  return devices;
}

const std::string& whyNoCuda() { return gpus().problems; }

bool isGpuAbsent() { return gpus().areAbsent; }

Device& findGpu(const std::string& name) {
  const Gpus& found = gpus();
  if (found.devices.empty() && !found.areAbsent)
    fail(ErrorKind::device, "the GPU cannot be used: {}. Set SMELT_DEVICE=cpu to run on the CPU", found.problems);
  if (found.unusable.contains(name)) throw Error(ErrorKind::device, found.unusable.at(name));
  std::string present;
  for (Device* device : found.devices) {
    if (name == "cuda" || name == device->info().id) return *device;
    present += device->info().id + ", ";
  }
  fail(ErrorKind::notFound, "there is no device '{}': this machine has {}cpu{}{}", name, present,
       found.problems.empty() ? "" : "; ", found.problems);
}

Device& findDevice(const std::string& name) {
  if (name == "cpu") return cpuDevice();
  if (checkLevel() == Check::all) {
    static std::once_flag noted;
    if (!name.empty())
      std::call_once(noted, [&] {
        printMessage("note", fmt::format("the sanitizer runs on the CPU, so '{}' is not used", name));
      });
    return cpuDevice();
  }
  if (name.empty()) return isGpuAbsent() ? cpuDevice() : findGpu("cuda");
  return findGpu(name);
}

}  // namespace smelt::runtime
