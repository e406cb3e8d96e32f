#include "launch/staging.hpp"

#include "devices/host.hpp"

namespace smelt::launch {
namespace {

struct Region {
  Memory source;
  uint64_t offset = 0;
  uint64_t end() const { return offset + source.size; }
};

/// Returns the offset of the copy. Arrays come in the order of their addresses.
uint64_t place(const Memory& memory, std::vector<Region>& regions) {
  Region* last = regions.empty() ? nullptr : &regions.back();
  if (last && last->source.gpu == memory.gpu && memory.address < last->source.address + last->source.size) {
    const uint64_t inside = memory.address - last->source.address;
    last->source.size = std::max(last->source.size, inside + memory.size);
    return last->offset + inside;
  }
  // Vectors stay as aligned as they were.
  const uint64_t offset = backend::roundUp(last ? last->end() : 0, backend::kAllocationGuard) + memory.address % 16;
  regions.push_back({memory, offset});
  return offset;
}

}  // namespace

std::vector<StagedResult> stage(Call& call, const std::vector<backend::ParameterUse>& uses, const Device& device,
                                const std::function<Memory(uint64_t)>& spaceFor) {
  std::vector<size_t> distant;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const Argument& argument = call.arguments[index];
    if (argument.kind == Argument::Kind::array && argument.memory.size != 0 && !argument.memory.isOn(device)) {
      distant.push_back(index);
    }
  }
  if (distant.empty()) return {};
  const auto memoryAt = [&](size_t index) -> Memory& { return call.arguments[index].memory; };
  std::ranges::sort(distant, {}, [&](size_t index) { return memoryAt(index).address; });

  std::vector<Region> regions;
  std::vector<uint64_t> offsets;
  offsets.reserve(distant.size());
  for (const size_t index : distant) offsets.push_back(place(memoryAt(index), regions));
  const Memory space = spaceFor(regions.back().end());
  for (const Region& region : regions) copy(space.part(region.offset, region.source.size), region.source);
  std::vector<StagedResult> results;
  for (size_t at = 0; at < distant.size(); ++at) {
    Memory& memory = memoryAt(distant[at]);
    Memory staged = space.part(offsets[at], memory.size);
    if (uses[distant[at]].written) results.push_back({memory, staged});
    memory = std::move(staged);
  }
  return results;
}

}  // namespace smelt::launch
