// Times the compute passes that a program already has, by the device's clock, on the metal-cpp API alone.
#pragma once

#include <Metal/Metal.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace smelt {

/// The passes and marks of one round. Times are seconds on std::chrono::steady_clock.
struct Timeline {
  struct Span {
    int layer;
    std::string name;
    double start;
    double end;  // equals `start` for a mark
  };

  std::vector<Span> phases;  // the valid ones, in the order encoded
  std::vector<Span> marks;

  /// The first phase or mark of that name.
  std::optional<Span> find(int layer, const std::string& name) const;
};

/// A round is any number of passes and marks, the program's own wait, and resolve(). Safe to use from any thread.
/// Nothing here throws or waits: when timing is not available, passes are plain passes.
class PhaseTimer {
 public:
  enum class State : std::uint8_t { available, unsupported, disabled, failed };

  /// `capacity` is the most passes in a round, up to 2,048.
  explicit PhaseTimer(MTL::Device* device, size_t capacity = 2048);
  ~PhaseTimer();
  PhaseTimer(PhaseTimer&&) noexcept;
  PhaseTimer& operator=(PhaseTimer&&) noexcept;

  State state() const;
  /// Why timing is not available. Empty if it is.
  std::string reason() const;
  void disable(const std::string& reason);

  /// Use it in place of commands->computeCommandEncoder(type).
  MTL::ComputeCommandEncoder* pass(MTL::CommandBuffer* commands, int layer, const std::string& phase,
                                   MTL::DispatchType type = MTL::DispatchTypeSerial);
  /// Notes that the CPU is here now.
  void mark(int layer, const std::string& name);
  /// Ends the round, once its command buffers have completed, and adds its phases to the statistics.
  Timeline resolve();

  /// Adds a duration of your own to the statistics, such as a gap taken from a timeline.
  void add(int layer, const std::string& name, double seconds);
  /// The state, the counts of invalid windows, and statistics for each layer and phase.
  std::string json() const;

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

}  // namespace smelt
