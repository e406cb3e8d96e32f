// Which commands Metal promises to finish before which. Smelt runs a queue's commands one after another, so this
// follows the program's barriers, fences, events and waits, and not what happened.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "devices/device.hpp"
#include "sanitizer/shadow.hpp"

namespace smelt::check {

/// For each queue, a number below which its commands are known to be complete.
struct Clock {
  std::map<uint64_t, uint64_t> complete;

  void join(const Clock& other);
  bool covers(const CommandRecord& command) const;
  bool covers(const Clock& other) const;
};

/// What the host has waited for. Its threads count as one.
Clock hostClock();
/// Returns whether that is news.
bool hostLearns(const Clock& clock);
bool hostKnows(const Clock& clock);

/// The encoders of one queue that a point comes after, counted back from `pass`. Older ones count as complete.
struct Ancestry {
  uint64_t pass = 0;
  std::bitset<512> follows;

  void join(const Ancestry& other);
};

struct Fence {
  std::map<uint64_t, Ancestry> updates;  // by queue
};

/// The members of a residency set, as BufferTraits names them.
using Allocations = std::set<const void*>;

/// A command buffer.
struct Holder {
  bool retains = true;
  std::vector<std::shared_ptr<const Allocations>> resident;  // when it was committed
};

/// What a command may do with a buffer.
enum class Grant : uint8_t { nothing, residency, reading, writing };

/// An encoder. Its waits hold from its start, wherever they were encoded, and a grant from its call on.
struct Pass {
  struct NumberedGrant {
    uint64_t number = 0;
    Grant grant = Grant::nothing;
  };

  void addGrant(const void* name, Grant grant);

  bool isConcurrent = false;
  std::shared_ptr<const Holder> holder;
  bool tracksNothing = false;                                          // it is Metal 4's
  std::unordered_map<const void*, std::vector<NumberedGrant>> grants;  // by buffer or heap, rising
  uint64_t grantCount = 0;
  std::vector<std::shared_ptr<Fence>> waits;
  std::vector<std::shared_ptr<Fence>> updates;
};

/// The latest command that used a pipeline and did not retain it.
struct UnretainedUse {
  std::mutex mutex;
  std::shared_ptr<const CommandRecord> command;
};

/// How things stood when a dispatch was encoded.
struct DispatchNote {
  uint64_t grantCount = 0;                  // of its pass
  std::shared_ptr<UnretainedUse> pipeline;  // null if it is retained
};

/// What a place held before a command wrote to it.
struct OldValue {
  ByteRange addresses;
  uint64_t bits = 0;
};

/// A dispatch or blit, for as long as shadow memory may point to it.
struct CommandRecord {
  uint64_t number = 0;
  uint64_t queue = 0;
  uint64_t pass = 0;
  Tick start = 0;
  Tick end = 0;
  std::string kernel;  // empty for a blit
  std::shared_ptr<const backend::Executable> executable;
  backend::Size3 threads{};
  backend::Size3 group{};
  bool isRetaining = true;  // its command buffer is
  bool hasFences = false;
  bool hasSignalled = false;        // it wrote a flag that the host may have polled
  std::thread::id heldThread;       // which saw nothing of it while it ran, being held in a commit
  std::vector<OldValue> oldValues;  // of the first places that it wrote atomically or through `volatile`

  bool spans(Tick time) const { return start <= time && time <= end; }
  /// Plain for a blit.
  backend::Probe::Role roleOf(const PastAccess& access) const;

  /// Whether its kernel reads flags.
  bool mayPoll() const;
  /// Whether its kernel has the means to order other writes before that of a flag.
  bool mayPublish() const;

  /// Threadgroups start in order.
  void addGroup(Tick time);
  uint64_t groupAt(Tick time) const;

 private:
  /// Threadgroups that each took as many ticks.
  struct Run {
    uint64_t firstGroup = 0;
    Tick start = 0;
    Tick step = 0;
  };
  std::vector<Run> runs_;
  uint64_t groups_ = 0;
};

/// Belongs to its queue's thread.
class QueueOrder {
 public:
  enum class Gap : uint8_t { none, barrier, fence, declaration, event, encoderStages, queueStages };

  QueueOrder();

  void waitFor(const Clock& clock) { clock_.join(clock); }
  /// Holds once all the queue's work so far is complete.
  Clock completion() const;
  void beginPass(std::shared_ptr<const Pass> pass);
  void forgetPass() { pass_.reset(); }
  /// Only so many of the pass's grants hold for the commands that follow.
  void limitGrants(uint64_t count) { grantCount_ = count; }
  void barrier(const std::vector<const BufferShadow*>& buffers);
  void barrier(bool coversBuffers, bool coversTextures);
  /// Orders all earlier encoders, and what the present one has so far if it is included, before those that follow.
  void barrierBetweenEncoders(bool includesPresent);

  void enter(CommandRecord& command) const;
  Grant grantOf(const BufferShadow& buffer) const;
  /// What is missing between an earlier command's use of a buffer and the present one's of `buffer`, which is the same
  /// or an alias.
  Gap gapAfter(const User& user, const BufferShadow& used, const BufferShadow& buffer) const;

 private:
  uint64_t id_;
  Clock clock_;
  Ancestry ancestry_;
  uint64_t grantCount_ = UINT64_MAX;
  uint64_t firstInPass_ = 0;
  uint64_t orderedBelow_ = 0;         // for the commands of other encoders
  std::shared_ptr<const Pass> pass_;  // null if it was encoded before the sanitizer was on
  std::map<const BufferShadow*, uint64_t> barriers_;
  std::array<uint64_t, kMemoryCount> barriersByKind_{};
};

}  // namespace smelt::check
