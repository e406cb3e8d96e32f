#pragma once

#include <functional>
#include <random>
#include <string>

#include "random/machine.hpp"

namespace smelt::test::generated {

/// Draws the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}
  uint32_t word() { return engine_(); }
  uint32_t below(uint32_t limit) { return engine_() % limit; }
  bool oneIn(uint32_t count) { return below(count) == 0; }
  template <class T, size_t N>
  const T& pick(const T (&choices)[N]) {
    return choices[below(N)];
  }

 private:
  std::mt19937 engine_;
};

/// A piece of MSL with no side effects, and what it means.
struct Expression {
  std::string text;
  std::function<uint32_t(const Thread&)> value;
};

/// What an expression may mention.
struct Scope {
  uint32_t loops = 0;    // the counters i0, i1...
  bool uniform = false;  // only what is equal in all of a threadgroup
};

/// Of type uint.
Expression randomValue(Dice& dice, Scope scope, uint32_t depth = 2);
/// Of type bool.
Expression randomCondition(Dice& dice, Scope scope, uint32_t depth = 1);
/// Of type float. It is rounded in ways that the reference cannot know, so only variants are compared.
std::string randomReal(Dice& dice, Scope scope, uint32_t depth = 2);
/// An index that is small enough for an input buffer.
Expression randomIndex(Dice& dice, Scope scope, uint32_t depth = 1);

}  // namespace smelt::test::generated
