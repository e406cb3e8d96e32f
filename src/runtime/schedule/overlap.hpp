#pragma once

#include "runtime/memory/buffer_uses.hpp"

namespace smelt::runtime {

/// Sorts dispatches into waves, in each of which none writes what another uses. A dispatch may pass the last few waves
/// to join an earlier one. No program can tell whether they ran in turn.
class Waves {
 public:
  /// Whether a dispatch may overlap others, and would repay the branch that a graph needs for that.
  static bool suits(const backend::Binary& binary, std::span<const Touch> touches);
  /// The wave of the next dispatch. It is above that of every earlier one which it must follow.
  backend::Wave add(std::span<const Touch> touches);
  /// Later dispatches must follow all earlier ones.
  void close() { firstOpen_ = next_; }

 private:
  /// Moving a dispatch further would part it from the data that it shares with its neighbours in the caches.
  static constexpr backend::Wave kMostOpen = 4;

  struct Open {
    size_t dispatches = 0;
    // Addresses on the device.
    std::vector<ByteRange> used;
    std::vector<ByteRange> written;

    bool clashes(const Touch& touch) const;
  };

  Open& at(backend::Wave wave) { return open_[wave % kMostOpen]; }

  std::array<Open, kMostOpen> open_;
  backend::Wave firstOpen_ = backend::kAlone + 1;
  backend::Wave next_ = firstOpen_;
};

}  // namespace smelt::runtime
