// The operations that join two values into one of the same type. Reductions and atomics use them too.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "devices/cpu/interpreter/simdgroup.hpp"

namespace smelt::cpu {

/// With -0 below 0, as in machine code's reductions.
inline bool isBelow(float one, float other) { return one < other || (one == other && std::signbit(one)); }

/// Returns what `use` makes of the operation, as a function object on unsigned words, or null if it is of another kind.
template <class Word, class Use>
Step::Action withJoining(bytecode::Op op, const Use& use) {
  using enum bytecode::Op;
  using Signed = std::make_signed_t<Word>;
  const auto onFloats = [&]<class Join>(Join /*join*/) {
    return use([](Word left, Word right) -> Word {
      const auto real = [](Word bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); };
      return std::bit_cast<uint32_t>(Join()(real(left), real(right)));
    });
  };
  switch (op) {
    case add: return use([](Word left, Word right) { return left + right; });
    case subtract: return use([](Word left, Word right) { return left - right; });
    case multiply: return use([](Word left, Word right) { return left * right; });
    case bitAnd: return use([](Word left, Word right) { return left & right; });
    case bitOr: return use([](Word left, Word right) { return left | right; });
    case bitXor: return use([](Word left, Word right) { return left ^ right; });
    case minUnsigned: return use([](Word left, Word right) { return std::min(left, right); });
    case maxUnsigned: return use([](Word left, Word right) { return std::max(left, right); });
    case minSigned: return use([](Word left, Word right) -> Word { return std::min<Signed>(left, right); });
    case maxSigned: return use([](Word left, Word right) -> Word { return std::max<Signed>(left, right); });
    case addFloat: return onFloats([](float left, float right) { return left + right; });
    case subtractFloat: return onFloats([](float left, float right) { return left - right; });
    case multiplyFloat: return onFloats([](float left, float right) { return left * right; });
    case divideFloat: return onFloats([](float left, float right) { return left / right; });
    case minFloat:
      return onFloats([](float left, float right) { return isBelow(left, right) || std::isnan(right) ? left : right; });
    case maxFloat:
      return onFloats([](float left, float right) { return isBelow(right, left) || std::isnan(right) ? left : right; });
    default: return nullptr;
  }
}

}  // namespace smelt::cpu
