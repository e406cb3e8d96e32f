#pragma once

#include "runtime/memory/buffer_uses.hpp"

namespace smelt::runtime {

/// Consecutive dispatches of which none writes what another uses. No program can tell whether they ran in turn.
class Wave {
 public:
  /// Branches make a graph slower to launch, which a dispatch with little to do does not repay.
  static bool mayGain(const backend::Binary& binary, std::span<const Touch> touches);
  /// Adds a dispatch to this wave, or else starts the next with it.
  backend::Order add(std::span<const Touch> touches);
  /// The next dispatch must start a wave.
  void end();

 private:
  size_t dispatches_ = 0;
  // Addresses on the device.
  std::vector<ByteRange> used_;
  std::vector<ByteRange> written_;
};

}  // namespace smelt::runtime
