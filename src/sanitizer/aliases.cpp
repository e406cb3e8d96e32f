#include "sanitizer/aliases.hpp"

#include <unordered_map>

namespace smelt::check {
namespace {

struct Entry {
  std::shared_ptr<BufferShadow> buffer;
  std::vector<std::shared_ptr<BufferShadow>> older;
  std::vector<std::weak_ptr<BufferShadow>> newer;
};

// Never destroyed: queues may be running when the process exits.
struct Listed {
  std::mutex mutex;
  std::unordered_map<const void*, std::unordered_map<const BufferShadow*, Entry>> byHeap;
};
Listed& listed() {
  static auto* const instance = new Listed;
  return *instance;
}

ByteRange placeOf(const BufferShadow& buffer) {
  return ByteRange{0, buffer.length()}.movedBy(buffer.traits().heap ? buffer.traits().heapOffset : buffer.address());
}

}  // namespace

void enlistAliases(const std::shared_ptr<BufferShadow>& buffer) {
  const std::lock_guard lock(listed().mutex);
  auto& neighbours = listed().byHeap[buffer->traits().heap];
  Entry own{buffer};
  if (buffer->traits().heap || buffer->traits().isBorrowed) {
    for (auto& [other, entry] : neighbours) {
      if (!placeOf(*other).overlaps(placeOf(*buffer))) continue;
      own.older.push_back(entry.buffer);
      std::erase_if(entry.newer, [](const auto& newer) { return newer.expired(); });
      entry.newer.push_back(buffer);
    }
  }
  neighbours[buffer.get()] = std::move(own);
}

void delistAliases(const BufferShadow& buffer) {
  const std::lock_guard lock(listed().mutex);
  const auto neighbours = listed().byHeap.find(buffer.traits().heap);
  neighbours->second.erase(&buffer);
  if (neighbours->second.empty()) listed().byHeap.erase(neighbours);
}

std::vector<Alias> aliasesOf(const BufferShadow& buffer) {
  std::vector<Alias> aliases;
  const auto add = [&](const std::shared_ptr<BufferShadow>& other) {
    if (other) aliases.push_back({other, static_cast<int64_t>(placeOf(*other).begin - placeOf(buffer).begin)});
  };
  const std::lock_guard lock(listed().mutex);
  const Entry& entry = listed().byHeap.at(buffer.traits().heap).at(&buffer);
  for (const auto& older : entry.older) add(older);
  for (const auto& newer : entry.newer) add(newer.lock());
  return aliases;
}

}  // namespace smelt::check
