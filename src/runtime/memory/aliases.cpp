#include "runtime/memory/aliases.hpp"

#include "support/error.hpp"

namespace smelt::runtime {
namespace {

ByteRange onHost(const Buffer& buffer, const ByteRange& range) {
  return range.movedBy(reinterpret_cast<uint64_t>(buffer.contents()));
}

ByteRange onHost(const Buffer& buffer) { return onHost(buffer, {0, buffer.length()}); }

bool isAliased(const Touch& touch) { return touch.buffer->storage().isAliased(); }

void checkAlignment(const backend::Kernel& kernel, size_t parameter, const Buffer& buffer) {
  const msl::Parameter& declared = kernel.signature.parameters[parameter];
  const uint64_t needed = std::clamp<uint64_t>(declared.type.alignment, 1, 4);
  if (onHost(buffer).begin % needed == 0) return;
  fail(ErrorKind::misuse,
       "kernel '{}': '{}' is a no-copy buffer that lies over another of its buffers, and starts at {:#x}, but {} needs "
       "a "
       "multiple of {}",
       kernel.signature.name, declared.name, onHost(buffer).begin, declared.type.name, needed);
}

}  // namespace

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
                                                         const backend::Kernel& kernel) {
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
      isWritten |= kernel.uses[*last].written;
      hasTwoCopies |= &buffers[*last]->storage() != &lowest.storage();
    }
    if (!isWritten || !hasTwoCopies) continue;
    // So that each is aligned on the device as it is on the host.
    const uint64_t before = all.begin % backend::kAllocationGuard;
    all.begin -= before;
    const auto joint =
        std::make_shared<Storage>(lowest.storage().device(), std::span(lowest.contents() - before, all.size()));
    for (const size_t parameter : std::span(first, last)) {
      const Buffer& buffer = *buffers[parameter];
      checkAlignment(kernel, parameter, buffer);
      views[parameter] = std::make_shared<Buffer>(joint, onHost(buffer).begin - all.begin, buffer.length());
    }
  }
  return views;
}

}  // namespace smelt::runtime
