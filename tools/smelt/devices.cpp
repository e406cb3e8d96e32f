#include "launch/devices.hpp"

#include "commands.hpp"
#include "json.hpp"

namespace smelt::cli {
namespace {

using launch::Sharing;

const char* nameOf(Sharing sharing) {
  constexpr const char* kNames[] = {"direct", "tracked", "compared"};
  return kNames[static_cast<size_t>(sharing)];
}

}  // namespace

int devices(bool json) {
  // A device that SMELT_DEVICE names and that is absent must not hide the list that would explain it.
  const launch::Device* chosen = nullptr;
  try {
    chosen = &launch::chooseDevice();
  } catch (const Error& error) {
    printMessage("warning", error.what());
  }
  Json list = Json::array();
  for (const launch::Device* device : launch::allDevices()) {
    const launch::DeviceDescription info = launch::describe(*device);
    const Sharing sharing = launch::sharingOf(*device);
    list.push_back({{"id", info.id},
                    {"name", info.name},
                    {"architecture", info.architecture},
                    {"memory_bytes", info.memoryBytes},
                    {"shared_memory", nameOf(sharing)},
                    {"default", device == chosen}});
    if (json) continue;
    fmt::print("{:8}{} ({}, {:.1f} GiB){}\n", info.id, info.name, info.architecture, info.memoryBytes * 0x1p-30,
               device == chosen ? ", the default" : "");
    if (sharing != Sharing::direct)
      fmt::print("{:8}The host's writes to shared buffers are {}\n", "",
                 sharing == Sharing::tracked ? "tracked with userfaultfd"
                                             : "found by comparing, since userfaultfd cannot track them here");
  }
  const std::string& whyNoGpu = launch::whyNoGpu();
  const bool isUsable = list.size() > 1 || whyNoGpu.empty();
  if (json) {
    const char* state = launch::isGpuAbsent() ? "absent" : isUsable ? "usable" : "unusable";
    printJson({{"devices", list}, {"gpu", state}, {"why_no_gpu", isUsable ? Json() : Json(whyNoGpu)}});
  } else if (!whyNoGpu.empty()) {
    fmt::print("{}: {}\n", isUsable ? "Not used" : "No GPU", whyNoGpu);
  }
  return kSuccess;
}

}  // namespace smelt::cli
