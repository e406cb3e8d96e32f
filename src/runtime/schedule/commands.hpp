// What encoders record and executors run. Everything here has passed validation.
#pragma once

#include <variant>

#include "runtime/schedule/event.hpp"
#include "runtime/schedule/store.hpp"

namespace smelt::runtime {

/// A counter sample buffer: readings of the device's clock.
class Samples {
 public:
  static constexpr uint64_t kInvalid = UINT64_MAX;

  explicit Samples(size_t count) : values_(count) {
    for (auto& value : values_) value = kInvalid;
  }
  size_t count() const { return values_.size(); }
  void set(size_t index, uint64_t value) { values_[index] = value; }
  std::vector<uint64_t> get(size_t first, size_t count) const {
    return {values_.begin() + first, values_.begin() + first + count};
  }

 private:
  std::vector<std::atomic<uint64_t>> values_;
};

struct Dispatch {
  Pipeline* pipeline = nullptr;  // in the Store, as the bindings are
  backend::Size3 threads{};      // unknown if indirect
  backend::Size3 group{};
  std::span<Binding> bindings;  // by parameter
  Check check = Check::bounds;
  std::string unbound;               // words for the first parameter that had nothing bound, and is empty instead
  std::shared_ptr<Buffer> indirect;  // holds the counts of threadgroups
  uint64_t indirectOffset = 0;
  /// Is given the grid and the threadgroup once the counts are known, and may throw Error.
  void (*checkIndirectGrid)(const msl::Signature&, const backend::Size3&, const backend::Size3&) = nullptr;
  /// If it has one, `indirect` holds the start and length of a range instead, which must include it for this to run.
  std::optional<uint32_t> indexInRange;
  std::shared_ptr<const void> note;  // the observer's own

  uint64_t indirectBytes() const { return (indexInRange ? 2 : 3) * sizeof(uint32_t); }
};

struct Copy {
  std::shared_ptr<Buffer> source;
  uint64_t sourceOffset = 0;
  std::shared_ptr<Buffer> destination;
  ByteRange range;                   // of the destination's first row
  std::shared_ptr<const void> note;  // the observer's own
  backend::Rows rows;

  // From the first row to the last.
  ByteRange read() const { return {sourceOffset, sourceOffset + range.size() + (rows.count - 1) * rows.sourcePitch}; }
  ByteRange written() const { return {range.begin, range.end + (rows.count - 1) * rows.destinationPitch}; }
};

struct Fill {
  std::shared_ptr<Buffer> destination;
  ByteRange range;
  uint8_t value = 0;
};

/// Kernels may reach this buffer through a pointer, so it must not be freed yet.
struct Use {
  std::shared_ptr<Buffer> buffer;
};

struct Sample {
  std::shared_ptr<Samples> samples;
  size_t index = 0;
};

struct Resolve {
  std::shared_ptr<Samples> samples;
  size_t first = 0;
  std::shared_ptr<Buffer> destination;
  ByteRange range;
};

struct Signal {
  std::shared_ptr<Event> event;
  uint64_t value = 0;
};

struct Wait {
  std::shared_ptr<Event> event;
  uint64_t value = 0;
};

// Everything runs as if in order, so only the observer needs these two.
struct BeginPass {
  std::shared_ptr<const void> pass;  // the observer's own record
};

struct Barrier {
  /// What it orders its encoder's commands against.
  enum class Reach : uint8_t { encoder, earlierEncoders, laterEncoders };

  std::vector<std::shared_ptr<Buffer>> buffers;  // none: all that the two below allow
  bool coversBuffers = true, coversTextures = true;
  Reach reach = Reach::encoder;
};

using Command = std::variant<Dispatch, Copy, Fill, Use, Sample, Resolve, Signal, Wait, BeginPass, Barrier>;

/// Those that it reads or writes, other than through pointers in memory.
std::vector<Buffer*> buffersOf(const Command& command);

struct CommandList {
  std::vector<Command> commands;
  Store store;
  /// If there is one, setting it has the watchdog stop the running kernel.
  std::shared_ptr<const std::atomic<bool>> cancelled;
  /// Its buffers are arrays from Python or the command line, with no Mac's page behind them to excuse a stray read.
  bool hasExactLengths = false;
};

/// The threads along each axis of so many threadgroups. Throws Error past the 32 bits that positions have.
backend::Size3 gridThreads(const std::string& kernel, const std::array<uint64_t, 3>& groups,
                           const backend::Size3& group);

}  // namespace smelt::runtime
