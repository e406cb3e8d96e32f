// The largest tensor goes first, and each takes the lowest gap that is free for its whole life.
#include "graph/plan/workspace.hpp"

#include <algorithm>
#include <map>

namespace smelt::graph {

Workspace packWorkspace(const std::vector<Lifetime>& tensors) {
  Workspace workspace{std::vector<size_t>(tensors.size())};
  std::multimap<size_t, size_t, std::greater<>> bySize;
  std::map<size_t, size_t> changes;  // by step; a fall wraps around
  for (size_t number = 0; number < tensors.size(); ++number) {
    bySize.emplace(tensors[number].bytes, number);
    changes[tensors[number].first] += tensors[number].bytes;
    changes[tensors[number].last + 1] -= tensors[number].bytes;
  }
  size_t live = 0;
  for (const auto& [step, change] : changes) workspace.liveBytes = std::max(workspace.liveBytes, live += change);

  std::vector<std::pair<size_t, Lifetime>> placed;  // by offset
  for (const auto& [bytes, number] : bySize) {
    const Lifetime& own = tensors[number];
    size_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (start >= offset + bytes) break;
      if (other.first <= own.last && own.first <= other.last) offset = std::max(offset, start + other.bytes);
    }
    placed.emplace(std::ranges::upper_bound(placed, offset, {}, &std::pair<size_t, Lifetime>::first), offset, own);
    workspace.offsets[number] = offset;
    workspace.bytes = std::max(workspace.bytes, offset + bytes);
  }
  return workspace;
}

}  // namespace smelt::graph
