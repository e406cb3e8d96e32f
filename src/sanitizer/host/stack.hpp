#pragma once

#include "sanitizer/findings.hpp"

namespace smelt::check {

/// Where a thread of the host was. Taking one is cheap, and reading it is not.
class HostStack {
 public:
  static HostStack here();
  /// For a signal's handler: from the instruction that it interrupted.
  static HostStack from(uintptr_t instruction);

  /// The program's own frames.
  Location locate(std::string label) const;
  /// The function of the API that the program was in, such as "MTL::Buffer::contents". Empty if that is unknown.
  std::string call() const;

 private:
  std::vector<uintptr_t> addresses_;  // each inside its instruction, innermost first
};

}  // namespace smelt::check
