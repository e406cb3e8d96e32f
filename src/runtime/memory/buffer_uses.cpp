#include "runtime/memory/buffer_uses.hpp"

#include <unordered_map>
#include <utility>

#include "support/caught.hpp"

namespace smelt::runtime {
namespace {

/// Comparing or fetching so many more bytes costs less than another copy.
constexpr uint64_t kLongestGap = 16 << 10;
constexpr uint64_t kLargestPolled = 64 << 10;
constexpr uint64_t kLargestRelayed = 16 << 20;
/// How far one store can reach into the piece after the one that it marks.
constexpr uint64_t kLongestStore = 1024;

void append(std::vector<ByteRange>& ranges, const ByteRange& range) {
  if (!range.empty() && (ranges.empty() || ranges.back() != range)) ranges.push_back(range);
}

/// Keeps one touch for each buffer.
void joinByBuffer(std::vector<Touch>& touches) {
  std::ranges::sort(touches, {}, &Touch::buffer);
  size_t count = 0;
  for (const Touch& touch : touches) {
    if (count == 0 || touches[count - 1].buffer != touch.buffer) touches[count++] = touch;
    touches[count - 1].used = touches[count - 1].used.joined(touch.used);
    touches[count - 1].written = touches[count - 1].written.joined(touch.written);
  }
  touches.resize(count);
}

void addMarked(const Touch& touch, std::vector<ByteRange>& changes) {
  const Buffer& buffer = *touch.buffer;
  std::vector<std::byte> marks(marksFor(buffer.length()));
  buffer.storage().device().backend().read(marks, touch.marks);
  for (uint64_t piece = 0; piece < marks.size(); ++piece) {
    if (marks[piece] == std::byte{0}) continue;
    const ByteRange range{piece * backend::kMarkedPiece, (piece + 1) * backend::kMarkedPiece + kLongestStore};
    append(changes, buffer.inStorage(range.common(touch.written)));
  }
}

}  // namespace

BufferUses::BufferUses(std::span<const Touch> touches) {
  std::unordered_map<Storage*, size_t> indices;
  for (const Touch& touch : touches) {
    const Buffer& buffer = *touch.buffer;
    if (buffer.isPrivate() || touch.used.empty() || !buffer.storage().device().mirrorsMemory()) continue;
    const auto [index, isNew] = indices.try_emplace(&buffer.storage(), entries_.size());
    Entry& entry = isNew ? entries_.emplace_back(Entry{&buffer.storage()}) : entries_[index->second];
    append(entry.used, buffer.inStorage(touch.used));
    append(entry.written, buffer.inStorage(touch.written));
    if (touch.marks == 0) append(entry.unmarked, buffer.inStorage(touch.written));
    if (touch.marks != 0) marked_.push_back(touch);
    if (!touch.polled || touch.used.size() > kLargestPolled) continue;
    polled_.push_back(touch);
    entry.isPolled = true;
  }
  for (Entry& entry : entries_) {
    coalesce(entry.used, kLongestGap);
    coalesce(entry.written);
    coalesce(entry.unmarked);
  }
  std::ranges::partition(entries_, [](const Entry& entry) { return !entry.isPolled; });
  joinByBuffer(marked_);
  const auto repeated = std::ranges::unique(polled_, [](const Touch& one, const Touch& other) {
    return one.buffer == other.buffer && one.used == other.used && one.written == other.written;
  });
  polled_.erase(repeated.begin(), repeated.end());
}

bool BufferUses::hasAliases() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.storage->isAliased(); });
}

bool BufferUses::upload(bool mayRefuse) const {
  return std::ranges::all_of(
      entries_, [&](const Entry& entry) { return entry.storage->upload(entry.used, entry.written, mayRefuse); });
}

void BufferUses::begin() {
  hasBegun_ = true;
  for (const Entry& entry : entries_) entry.storage->beginWrites(entry.written);
}

void BufferUses::relay() {
  const auto hostSpoke = [](const Touch& touch) {
    return touch.buffer->storage().hostHasChanged(touch.buffer->inStorage(touch.used));
  };
  const auto deviceSpoke = [](const Touch& touch) {
    return touch.buffer->storage().deviceHasChanged(touch.buffer->inStorage(touch.written));
  };
  const std::optional<Error> failure = caught([&] {
    if (std::ranges::any_of(polled_, hostSpoke)) upload(/*mayRefuse=*/false);
    if (std::ranges::none_of(polled_, deviceSpoke)) return;
    for (const Entry& entry : entries_) {
      const std::vector<ByteRange> changes = changesIn(entry);
      uint64_t size = 0;
      for (const ByteRange& range : changes) size += range.size();
      // A kernel that counts with atomics speaks all the time, and large outputs would never stop crossing the bus.
      if (size <= kLargestRelayed) entry.storage->download(changes);
    }
  });
  if (!failure_) failure_ = failure;
}

std::vector<ByteRange> BufferUses::changesIn(const Entry& entry) const {
  std::vector<ByteRange> likely = entry.unmarked;
  for (const Touch& touch : marked_)
    if (&touch.buffer->storage() == entry.storage) addMarked(touch, likely);
  coalesce(likely, kLongestGap);
  return likely;
}

void BufferUses::end() {
  if (!std::exchange(hasBegun_, false)) return;
  std::optional<Error> failure = failure_;
  for (const Entry& entry : entries_) {
    std::vector<ByteRange> changes;
    const auto unread = caught([&] { changes = changesIn(entry); });
    const auto unfetched = caught([&] { entry.storage->endWrites(entry.written, changes); });
    if (!failure) failure = unread ? unread : unfetched;
  }
  rethrow(failure);
}

}  // namespace smelt::runtime
