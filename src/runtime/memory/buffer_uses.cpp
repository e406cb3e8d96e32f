#include "runtime/memory/buffer_uses.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {
namespace {

ByteRange whole(const Buffer& buffer) { return {0, buffer.length()}; }

}  // namespace

BufferUses::BufferUses(Device& device, std::span<const Command> commands) {
  for (const Command& command : commands) {
    if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
      add(*dispatch);
    } else if (const auto* copy = std::get_if<Copy>(&command)) {
      entries_.push_back({copy->source.get(), {copy->sourceOffset, copy->sourceOffset + copy->range.size()}, {}});
      entries_.push_back({copy->destination.get(), copy->range, copy->range});
    } else if (const auto* fill = std::get_if<Fill>(&command)) {
      entries_.push_back({fill->destination.get(), fill->range, fill->range});
    } else if (const auto* resolve = std::get_if<Resolve>(&command)) {
      entries_.push_back({resolve->destination.get(), resolve->range, resolve->range});
    } else if (const auto* use = std::get_if<Use>(&command)) {
      entries_.push_back({use->buffer.get()});
    }
  }
  if (followsPointers_) {
    reachable_ = device.addressable();
    for (const auto& buffer : reachable_) entries_.push_back({buffer.get(), whole(*buffer), whole(*buffer), false});
  }
  mergeEntries();
}

void BufferUses::add(const Dispatch& dispatch) {
  followsPointers_ |= dispatch.pipeline->kernel().followsPointers;
  for (const Argument& argument : dispatch.arguments) {
    if (!argument.buffer) continue;
    const ByteRange range = whole(*argument.buffer);
    entries_.push_back({argument.buffer.get(), range, argument.written ? range : ByteRange()});
  }
  if (dispatch.indirect) {
    entries_.push_back(
        {dispatch.indirect.get(), {dispatch.indirectOffset, dispatch.indirectOffset + dispatch.indirectBytes()}});
  }
}

void BufferUses::mergeEntries() {
  std::ranges::sort(entries_, {}, &Entry::buffer);
  size_t count = 0;
  for (const Entry& entry : entries_) {
    if (count == 0 || entries_[count - 1].buffer != entry.buffer) {
      entries_[count++] = entry;
      continue;
    }
    Entry& merged = entries_[count - 1];
    merged = {entry.buffer, merged.used.joined(entry.used), merged.written.joined(entry.written),
              merged.named || entry.named};
  }
  entries_.resize(count);
}

std::vector<backend::LiveBuffer> BufferUses::liveBuffers(std::vector<backend::LiveBuffer> others) const {
  for (const Entry& entry : entries_) others.push_back({entry.buffer->address(), entry.buffer->length()});
  std::ranges::sort(others, {}, &backend::LiveBuffer::address);
  std::vector<backend::LiveBuffer> table;
  for (const backend::LiveBuffer& next : others) {
    if (table.empty() || next.address >= table.back().address + table.back().length) {
      table.push_back(next);
    } else {
      table.back().length = std::max(table.back().length, next.address + next.length - table.back().address);
    }
  }
  return table;
}

void BufferUses::checkNotFreed() const {
  for (const Entry& entry : entries_) {
    if (entry.named) entry.buffer->checkNotFreed();
  }
}

void BufferUses::whileCoherent(const std::function<void()>& work) const {
  checkNotFreed();
  size_t begun = 0;
  std::optional<Error> failure = caught([&] {
    for (const Entry& entry : entries_) {
      entry.buffer->storage().beginUse(entry.buffer->inStorage(entry.used), entry.buffer->inStorage(entry.written));
      ++begun;
    }
    work();
  });
  for (const Entry& entry : std::span(entries_).first(begun)) {
    const auto late = caught([&] { entry.buffer->storage().endUse(entry.buffer->inStorage(entry.written)); });
    if (!failure) failure = late;
  }
  rethrow(failure);
  checkNotFreed();
}

}  // namespace smelt::runtime
