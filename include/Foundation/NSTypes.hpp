#pragma once

// On a Mac these arrive with metal-cpp, and programs come to rely on that.
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cctype>
#include <cerrno>
#include <cfloat>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#ifndef nil
#define nil nullptr
#endif

// Clang's own builtin is true on Linux too.
#if !defined(__clang__) && !defined(__builtin_available)
#define __builtin_available(...) true
#endif

using CFTimeInterval = double;

namespace NS {

using TimeInterval = double;
using Integer = std::intptr_t;
using UInteger = std::uintptr_t;

inline constexpr Integer IntegerMax = INTPTR_MAX;
inline constexpr Integer IntegerMin = INTPTR_MIN;
inline constexpr UInteger UIntegerMax = UINTPTR_MAX;
inline constexpr Integer NotFound = IntegerMax;

enum ComparisonResult : Integer { OrderedAscending = -1, OrderedSame, OrderedDescending };

struct Range {
  constexpr Range(UInteger first, UInteger count) : location(first), length(count) {}
  static constexpr Range Make(UInteger first, UInteger count) { return {first, count}; }

  constexpr bool Equal(const Range& other) const { return location == other.location && length == other.length; }
  constexpr bool LocationInRange(UInteger index) const { return index >= location && index - location < length; }
  constexpr UInteger Max() const { return location + length; }

  UInteger location;
  UInteger length;
};

}  // namespace NS
