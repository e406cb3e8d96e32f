#include "runtime/schedule/store.hpp"

namespace smelt::runtime {
namespace {

template <class Object>
Object* holdIn(std::vector<std::shared_ptr<Object>>& held, const std::shared_ptr<Object>& object) {
  constexpr size_t kRecent = 16;  // holding an object twice does no harm
  const auto recent = std::span(held).last(std::min(held.size(), kRecent));
  if (std::find(recent.rbegin(), recent.rend(), object) == recent.rend()) held.push_back(object);
  return object.get();
}

}  // namespace

ByteRange Store::addBytes(std::span<const std::byte> bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return {bytes_.size() - bytes.size(), bytes_.size()};
}

std::span<Binding> Store::addBindings(size_t count) {
  constexpr size_t kLargestBlock = 1024;
  if (blocks_.empty() || blocks_.back().size() + count > blocks_.back().capacity()) {
    const size_t grown = blocks_.empty() ? 0 : std::min(4 * blocks_.back().capacity(), kLargestBlock);
    blocks_.emplace_back().reserve(std::max(grown, count));
  }
  std::vector<Binding>& block = blocks_.back();
  block.resize(block.size() + count);
  return std::span(block).last(count);
}

Buffer* Store::hold(const std::shared_ptr<Buffer>& buffer) { return holdIn(buffers_, buffer); }

Pipeline* Store::hold(const std::shared_ptr<Pipeline>& pipeline) { return holdIn(pipelines_, pipeline); }

}  // namespace smelt::runtime
