#pragma once

#include "random/expressions.hpp"

namespace smelt::test::generated {

/// Lines of MSL, and what they do to the threads that reach them.
struct Statement {
  std::string text;
  std::function<void(const Threads&)> execute;
};

/// A kernel's body. It has no data race, and leaves nothing to the implementation.
Statement randomBody(Dice& dice);

}  // namespace smelt::test::generated
