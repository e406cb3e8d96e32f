// Element types, shapes and failures.
#pragma once

#include <fmt/core.h>

#include <smelt/graph.hpp>
#include <span>

namespace smelt::graph {

using std::int64_t;

/// Kernels index with 32-bit integers.
constexpr int64_t kMostElements = INT32_MAX;
constexpr size_t kMostDimensions = 16;

[[noreturn]] void fail(Error::Kind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... arguments) {
  fail(Error::Kind::invalid, format, fmt::make_format_args(arguments...));
}
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  fail(Error::Kind::unsupported, format, fmt::make_format_args(arguments...));
}

const char* mslNameOf(Type type);
/// Throws for the types that Metal lacks.
Type typeFromOnnx(int64_t number);
constexpr bool isReal(Type type) { return type <= Type::bfloat16; }
constexpr bool isInteger(Type type) { return !isReal(type) && type != Type::boolean; }
constexpr bool isSigned(Type type) {
  return type == Type::int8 || type == Type::int16 || type == Type::int32 || type == Type::int64;
}
/// The type that arithmetic on `type` is done in.
constexpr Type widened(Type type) { return isReal(type) ? Type::float32 : type; }

/// Throws past the limits above.
int64_t countOf(std::span<const int64_t> shape);
std::string toString(const Shape& shape);
/// Such as "float32[2,3]".
std::string toString(const TensorType& type);
std::string toString(Type type, const std::vector<Dimension>& shape);

constexpr int64_t ceilDivide(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDivide(value, step) * step; }
constexpr int64_t floorDivide(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }
/// a * b + c. Throws if that overflows.
int64_t multiplyAdd(int64_t a, int64_t b, int64_t c = 0);

}  // namespace smelt::graph
