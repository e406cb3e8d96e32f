// A command list made ready for one device: each dispatch has its code, and each command knows the memory that it
// touches. All compiling that can be done ahead is, so that none falls between two timestamps.
#pragma once

#include "runtime/memory/buffer_uses.hpp"
#include "runtime/schedule/commands.hpp"

namespace smelt::runtime {

/// Is used again for list after list, and keeps its memory. Failures are thrown as Error.
class Plan {
 public:
  /// A command's part.
  struct Step {
    backend::Launch launch;
    std::shared_ptr<Code> code;  // none: it is no dispatch, or there is nothing to run, or not yet
    size_t firstTouch = 0;
    backend::Wave wave = backend::kAlone;
  };

  /// Queues its uploads on `stream`.
  Plan(Device& device, backend::Stream& stream);

  /// `list` must outlast the plan's use. Calls `beforeLoading` if that will take time.
  void make(const CommandList& list, const std::function<void()>& beforeLoading);
  /// Gives an indirect dispatch its grid, and loads its code.
  void setGrid(size_t index, const backend::Size3& threads);
  /// Lets go of the list's memory.
  void forget();

  const CommandList& list() const { return *list_; }
  const Step& step(size_t index) const { return steps_[index]; }
  std::span<const Touch> touches(size_t first, size_t last) const;
  /// The commands before the result can run with no exchange between host and device. It is above `first`.
  size_t endOfStretch(size_t first, size_t last) const;

  /// Prepares for the commands from `first` up to `last` to run, and returns all that they may touch.
  BufferUses beginStretch(size_t first, size_t last);
  /// Throws Error if the program has freed a buffer that those commands name.
  void checkNotFreed(size_t first, size_t last) const;
  /// The argument block of a dispatch in that stretch.
  void pack(size_t index, const Code& code, const backend::Stream& stream, std::vector<std::byte>& block) const;

 private:
  /// Device memory that is reused from one list to the next.
  struct Scratch {
    backend::Memory memory;
    uint64_t size = 0;
  };

  uint64_t reserve(Scratch& scratch, uint64_t size);
  void bind(const Dispatch& dispatch, backend::Launch& launch);
  void joinAliases(const Dispatch& dispatch);
  uint64_t marksOf(const Buffer& buffer);
  void addDispatch(const Dispatch& dispatch, Step& step, uint64_t now);
  void addBlit(const Command& command);
  void findOverlaps();
  void uploadLiveBuffers(std::span<const Touch> touches, size_t first, size_t last);

  Device& device_;
  backend::Stream& stream_;
  const bool marksWrites_;
  const bool overlaps_;
  const CommandList* list_ = nullptr;
  std::vector<Step> steps_;  // by command, and at least one more
  std::vector<Touch> touches_;
  std::vector<std::shared_ptr<Buffer>> held_;  // that commands reach, and do not own
  Scratch bytes_;
  std::vector<std::byte> packedBytes_;
  Scratch liveBuffers_;
  uint32_t liveBufferCount_ = 0;
  std::vector<Scratch> marks_;
  std::unordered_map<const Buffer*, uint64_t> markAddresses_;
  // Of the dispatch at hand, by parameter.
  std::vector<Buffer*> buffers_;
  std::vector<backend::Extent> extents_;
};

}  // namespace smelt::runtime
