#pragma once

#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

/// The buffers that a stretch of commands touches, and how.
class BufferUses {
 public:
  BufferUses(Device& device, std::span<const Command> commands);

  /// Whether a kernel among the commands reads pointers from memory.
  bool followsPointers() const { return followsPointers_; }
  /// Where such pointers may lead, with `others`: sorted, and with overlapping buffers made one.
  std::vector<backend::LiveBuffer> liveBuffers(std::vector<backend::LiveBuffer> others) const;

  /// Runs `work` with the device's copies up to date, and then updates the host's, even if it throws. Throws Error if
  /// the program has freed a buffer by then.
  void whileCoherent(const std::function<void()>& work) const;

 private:
  struct Entry {
    Buffer* buffer = nullptr;
    ByteRange used;
    ByteRange written;
    bool named = true;  // by a command, and not merely reachable
  };

  void add(const Dispatch& dispatch);
  void mergeEntries();
  void checkNotFreed() const;

  std::vector<Entry> entries_;
  std::vector<std::shared_ptr<Buffer>> reachable_;
  bool followsPointers_ = false;
};

}  // namespace smelt::runtime
