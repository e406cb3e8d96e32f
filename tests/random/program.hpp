#pragma once

#include "random/statements.hpp"

namespace smelt::test::generated {

/// A random kernel named `k`.
class Program {
 public:
  explicit Program(Dice& dice);

  std::string source() const;
  /// The memory after a launch.
  Memory evaluate(Size3 threads, Size3 groupSize, Params params) const;

 private:
  void evaluateGroup(Memory& memory, Size3 threads, Size3 groupSize, Size3 group) const;

  bool slotMajor_;
  Statement body_;
};

}  // namespace smelt::test::generated
