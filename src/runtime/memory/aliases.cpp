#include "runtime/memory/aliases.hpp"

namespace smelt::runtime {
namespace {

ByteRange onHost(const Buffer& buffer, const ByteRange& range) {
  return range.movedBy(reinterpret_cast<uint64_t>(buffer.contents()));
}

ByteRange onHost(const Buffer& buffer) { return onHost(buffer, {0, buffer.length()}); }

bool isAliased(const Touch& touch) { return touch.buffer->storage().isAliased(); }

}  // namespace

bool anyAliased(std::span<const Touch> touches) { return std::ranges::any_of(touches, isAliased); }

void AliasedWrites::add(std::span<const Touch> touches) {
  for (const Touch& touch : touches) {
    if (touch.written.empty() || !isAliased(touch)) continue;
    ByteRange& all = writes_[&touch.buffer->storage()];
    all = all.joined(onHost(*touch.buffer, touch.written));
  }
}

bool AliasedWrites::areMissedBy(std::span<const Touch> touches) const {
  return !empty() && std::ranges::any_of(touches, [&](const Touch& touch) {
    return isAliased(touch) && std::ranges::any_of(writes_, [&](const auto& write) {
             return write.first != &touch.buffer->storage() && write.second.overlaps(onHost(*touch.buffer, touch.used));
           });
  });
}

std::map<size_t, std::shared_ptr<Buffer>> viewsOfAliases(std::span<Buffer* const> buffers,
                                                         std::span<const backend::ParameterUse> uses) {
  std::vector<size_t> aliased;
  for (size_t parameter = 0; parameter < buffers.size(); ++parameter)
    if (buffers[parameter] && buffers[parameter]->storage().isAliased()) aliased.push_back(parameter);
  std::ranges::sort(aliased, {}, [&](size_t parameter) { return buffers[parameter]->contents(); });

  std::map<size_t, std::shared_ptr<Buffer>> views;
  for (auto first = aliased.begin(), last = first; first != aliased.end(); first = last) {
    const Buffer& lowest = *buffers[*first];
    ByteRange all = onHost(lowest);
    bool isWritten = false;
    bool hasTwoCopies = false;
    for (; last != aliased.end() && all.overlaps(onHost(*buffers[*last])); ++last) {
      all = all.joined(onHost(*buffers[*last]));
      isWritten |= uses[*last].written;
      hasTwoCopies |= &buffers[*last]->storage() != &lowest.storage();
    }
    if (!isWritten || !hasTwoCopies) continue;
    const auto joint = std::make_shared<Storage>(lowest.storage().device(), std::span(lowest.contents(), all.size()));
    for (const size_t parameter : std::span(first, last)) {
      const Buffer& buffer = *buffers[parameter];
      views[parameter] = std::make_shared<Buffer>(joint, onHost(buffer).begin - all.begin, buffer.length());
    }
  }
  return views;
}

}  // namespace smelt::runtime
