#pragma once

#include <deque>

#include "sanitizer/findings.hpp"
#include "sanitizer/thread_order.hpp"

namespace smelt::check {

/// Memory as one command sees it.
struct View {
  Memory memory = kDeviceMemory;
  uint64_t address = 0;
  Word* words = nullptr;
  BufferShadow* buffer = nullptr;
  /// The earlier commands on this buffer that nothing orders before this one.
  std::vector<std::pair<std::shared_ptr<const CommandRecord>, QueueOrder::Gap>> unordered;
};

/// An access as a report needs it.
struct Access {
  uint64_t address = 0;
  uint32_t size = 0;
  PastAccess who;
  const std::string* variable = nullptr;
  const std::byte* written = nullptr;  // the bytes that a plain write is about to store
  /// Whether a lower lane writes other bytes to this place in the same instruction.
  bool clashes = false;
};

/// Checks one dispatch or blit for races. Only one exists at a time: the constructor waits for its turn.
class Command {
 public:
  Command(const QueueOrder& queue, CommandRecord record);

  const CommandRecord& record() const { return *record_; }
  ThreadOrder& order() { return order_; }
  Findings& findings() { return findings_; }

  /// `name` is for reports.
  View& view(BufferShadow& buffer, const std::string& name, bool isRead);
  void touch(const View& view, const Access& access);
  /// Ends the command. Throws Error if the findings cannot be written.
  void finish(Errors& errors);

 private:
  void touchWord(const View& view, const Access& access, uint64_t index, PastAccess present);
  PastAccess& victimFor(Word& word, const PastAccess& present) const;
  bool isOrdered(const View& view, const PastAccess& past, uint32_t thread) const;
  void reportHazard(const View& view, const Access& access, uint64_t index, const PastAccess& past);
  void reportRace(const View& view, const Access& access, uint64_t index, const PastAccess& past, const Word& word);
  Kind classify(const View& view, const Access& access, uint64_t index, const PastAccess& past, const Word& word) const;
  std::string adviceFor(Kind kind, const View& view, const Access& access, const PastAccess& past) const;

  std::unique_lock<std::mutex> turn_;
  const QueueOrder& queue_;
  std::shared_ptr<CommandRecord> record_;
  ThreadOrder order_;
  Findings findings_;
  std::deque<View> views_;
  std::unordered_map<const BufferShadow*, View*> viewOf_;
};

// These check a blit, and must come just before it. Offsets are into the buffers.
void checkFill(const QueueOrder& queue, BufferShadow& target, uint64_t offset, uint64_t size, Errors& errors);
void checkCopy(const QueueOrder& queue, BufferShadow& source, uint64_t sourceOffset, BufferShadow& target,
               uint64_t offset, uint64_t size, Errors& errors);

}  // namespace smelt::check
