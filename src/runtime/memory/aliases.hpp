// No-copy buffers may lie over each other in the host's memory, and yet have separate copies on a GPU. What is written
// through one then reaches the others only by way of the host.
#pragma once

#include <map>

#include "runtime/memory/buffer_uses.hpp"

namespace smelt::runtime {

/// The writes to such buffers since the host last had them.
class AliasedWrites {
 public:
  void add(std::span<const Touch> touches);
  bool empty() const { return writes_.empty(); }
  /// Whether a command would use the same memory through another copy.
  bool areMissedBy(std::span<const Touch> touches) const;

 private:
  std::map<const Storage*, ByteRange> writes_;  // the host's addresses
};

/// Stand-ins, by parameter, for those of a dispatch's buffers that lie over each other where one is written. They share
/// a copy on the device. `buffers` has null for what is no buffer. Throws Error if that leaves one misaligned.
std::map<size_t, std::shared_ptr<Buffer>> viewsOfAliases(std::span<Buffer* const> buffers,
                                                         const backend::Kernel& kernel);

}  // namespace smelt::runtime
