#pragma once

#include <memory>
#include <vector>

#include "abi/binary.hpp"
#include "devices/cpu/interpreter/simdgroup.hpp"

namespace smelt::cpu {

/// Runs a kernel's bytecode. Safe to use from several threads.
class Interpreter {
 public:
  /// The binary must outlive it.
  explicit Interpreter(const backend::Binary& binary);

  /// Runs threadgroups that are neighbours along x. Throws if there is no memory for their variables.
  void run(const backend::ArgumentHeader& header, backend::Size3 first, uint32_t count) const;

 private:
  const backend::CpuCode& code_;
  std::vector<Step> steps_;
  std::shared_ptr<void> data_;  // the constants, then the tables
};

}  // namespace smelt::cpu
