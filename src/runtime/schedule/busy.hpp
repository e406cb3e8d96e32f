#pragma once

#include <atomic>

#include "devices/host.hpp"

namespace smelt::runtime {

/// Marks a queue as compiling, copying or running work. While any is, a long wait may yet end.
class Busy {
 public:
  Busy() { ++count_; }
  ~Busy() {
    lastEnd_ = backend::hostTime();
    --count_;
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

  static bool anySince(uint64_t time) { return count_ != 0 || lastEnd_ > time; }

 private:
  static inline std::atomic<unsigned> count_ = 0;
  static inline std::atomic<uint64_t> lastEnd_ = 0;
};

}  // namespace smelt::runtime
