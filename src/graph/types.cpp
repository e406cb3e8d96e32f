#include "graph/types.hpp"

#include <algorithm>

namespace smelt::graph {
namespace {

struct TypeFacts {
  const char* name;
  const char* msl;
  size_t size;
  int64_t onnx;
};

constexpr TypeFacts kTypes[] = {{"float32", "float", 4, 1}, {"float16", "half", 2, 10}, {"bfloat16", "bfloat", 2, 16},
                                {"int8", "char", 1, 3},     {"uint8", "uchar", 1, 2},   {"int16", "short", 2, 5},
                                {"uint16", "ushort", 2, 4}, {"int32", "int", 4, 6},     {"uint32", "uint", 4, 12},
                                {"int64", "long", 8, 7},    {"uint64", "ulong", 8, 13}, {"bool", "bool", 1, 9}};

const TypeFacts& factsOf(Type type) {
  const auto index = static_cast<size_t>(type);
  if (index >= std::size(kTypes)) invalid("{} is not a value of graph::Type", index);
  return kTypes[index];
}

}  // namespace

void fail(Error::Kind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

const char* nameOf(Type type) { return factsOf(type).name; }
const char* mslNameOf(Type type) { return factsOf(type).msl; }
size_t sizeOf(Type type) { return factsOf(type).size; }

Attribute::Attribute(Type type) : contents_(factsOf(type).onnx) {}

Type typeFromOnnx(int64_t number) {
  const auto* found = std::ranges::find(kTypes, number, &TypeFacts::onnx);
  if (found != std::end(kTypes)) return static_cast<Type>(found - kTypes);
  if (number <= 0) invalid("{} is not an element type", number);
  const char* name = number == 8 ? " (string)" : number == 11 ? " (double)" : "";
  unsupported("Metal lacks ONNX's element type {}{}", number, name);
}

size_t TensorType::bytes() const { return countOf(shape) * sizeOf(element); }

int64_t countOf(std::span<const int64_t> shape) {
  const auto text = [&] { return toString(Shape(shape.begin(), shape.end())); };
  if (shape.size() > kMostDimensions) {
    unsupported("a tensor has {} dimensions, and the limit is {}", shape.size(), kMostDimensions);
  }
  // An empty tensor's other sizes are limited too, since strides are made from them.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) invalid("the shape {} has a negative size", text());
    if (size > kMostElements / count) unsupported("the shape {} has more than {} elements", text(), kMostElements);
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) != 0 ? 0 : count;
}

std::string toString(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ",") + std::to_string(size);
  return "[" + text + "]";
}

std::string toString(const TensorType& type) { return nameOf(type.element) + toString(type.shape); }

std::string toString(Type type, const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    if (!text.empty()) text += ',';
    text += dimension.size >= 0 ? std::to_string(dimension.size) : dimension.name.empty() ? "?" : dimension.name;
  }
  return fmt::format("{}[{}]", nameOf(type), text);
}

int64_t multiplyAdd(int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    invalid("{} * {} + {} overflows 64 bits", a, b, c);
  }
  return result;
}

}  // namespace smelt::graph
