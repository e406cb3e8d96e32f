#include "sanitizer/shadow.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "support/error.hpp"

namespace smelt::check {

std::shared_ptr<void> reserveZeros(uint64_t size) {
  constexpr uint64_t kLeastMapped = 64 << 10;
  if (void* memory = size < kLeastMapped ? std::calloc(size, 1) : nullptr) return {memory, std::free};
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail(ErrorKind::outOfMemory, "out of memory: the sanitizer needs {} more bytes", size);
  madvise(memory, size, MADV_NOHUGEPAGE);
  return {memory, [size](void* mapped) { munmap(mapped, size); }};
}

History::Parts& History::split(Word& word) {
  Parts& parts = parts_.emplace_back();
  for (unsigned byte = 0; byte < kWordBytes; ++byte) {
    parts[byte] = word;
    for (PastAccess& past : parts[byte]) past.bytes &= 1U << byte;
  }
  word = {PastAccess{.time = static_cast<Tick>(parts_.size() - 1), .isAtomic = true}};
  return parts;
}

std::span<const Word> History::at(uint64_t index) {
  const Word& word = words()[index];
  if (isSplit(word)) return partsOf(word);
  return {&word, 1};
}

void ByteBits::fill(uint64_t first, uint64_t size) {
  for (uint64_t done = 0; done < size; done += 32) {
    const auto piece = static_cast<uint32_t>(std::min<uint64_t>(32, size - done));
    set(first + done, piece, all(piece));
  }
}

BufferShadow::BufferShadow(std::span<const std::byte> memory, BufferTraits traits) : memory_(memory), traits_(traits) {
  if (traits.isPrivate) defined_.emplace(memory.size());
  if (traits.isManaged) announced_.assign(memory.begin(), memory.end());
}

History& BufferShadow::history(uint64_t era) {
  if (!history_ || era != era_) {
    history_.emplace(length());
    const std::lock_guard lock(mutex_);
    users_.clear();
    era_ = era;
  }
  return *history_;
}

void BufferShadow::addUser(User user) {
  constexpr size_t kMostUsers = 64;
  const std::lock_guard lock(mutex_);
  if (users_.size() == kMostUsers) users_.erase(users_.begin());
  users_.push_back(std::move(user));
}

std::shared_ptr<const CommandRecord> BufferShadow::findUser(const std::function<bool(const CommandRecord&)>& matches) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(users_, [&](const User& user) { return matches(*user.command); });
  return found == users_.end() ? nullptr : found->command;
}

void BufferShadow::announceChange(uint64_t offset, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (!announced_.empty()) std::ranges::copy(memory_.subspan(offset, size), announced_.begin() + offset);
}

std::optional<uint64_t> BufferShadow::takeUnannouncedChange() {
  const std::lock_guard lock(mutex_);
  if (announced_.empty() || std::memcmp(announced_.data(), memory_.data(), length()) == 0) return std::nullopt;
  const uint64_t first = std::ranges::mismatch(announced_, memory_).in1 - announced_.begin();
  std::ranges::copy(memory_, announced_.begin());
  return first;
}

}  // namespace smelt::check
