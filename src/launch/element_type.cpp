#include "launch/element_type.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "support/error.hpp"

namespace smelt::launch {
namespace {

using enum ElementType::Kind;

constexpr ElementType kTypes[] = {
    {"f32", "float", "float32", real, 4},        {"f16", "half", "float16", real, 2},
    {"bf16", "bfloat", "bfloat16", bfloat, 2},   {"f64", "", "float64", real, 8},
    {"i8", "char", "int8", signedInteger, 1},    {"u8", "uchar", "uint8", unsignedInteger, 1},
    {"i16", "short", "int16", signedInteger, 2}, {"u16", "ushort", "uint16", unsignedInteger, 2},
    {"i32", "int", "int32", signedInteger, 4},   {"u32", "uint", "uint32", unsignedInteger, 4},
    {"i64", "long", "int64", signedInteger, 8},  {"u64", "ulong", "uint64", unsignedInteger, 8},
    {"bool", "bool", "bool", boolean, 1},
};

uint64_t loadBits(const char* element, size_t size) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, size);
  return bits;
}

int64_t signExtend(uint64_t bits, size_t size) {
  return static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

uint64_t roundedBits(const ElementType& type, double value) {
  if (type.kind == boolean) return value != 0;
  if (!type.isReal()) return static_cast<int64_t>(value);
  if (type.size == 8) return std::bit_cast<uint64_t>(value);
  if (type.size == 2 && type.kind == real) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return type.kind == real ? bits : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class... Base>
bool parseWhole(std::string_view text, auto& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size();
}

std::string parseInteger(const ElementType& type, std::string_view text) {
  const bool negative = text.starts_with('-');
  const uint64_t largest = negative ? 0 - static_cast<uint64_t>(type.least()) : type.most();
  std::string_view digits = text.substr(negative || text.starts_with('+'));
  const bool hex = digits.starts_with("0x");
  uint64_t value = 0;
  if (!parseWhole(digits.substr(hex ? 2 : 0), value, hex ? 16 : 10) || value > largest) {
    fail(ErrorKind::misuse, "'{}' is not a value of type {}: a whole number from {} to {}", text, type.msl,
         type.least(), type.most());
  }
  if (negative) value = 0 - value;
  return {reinterpret_cast<const char*>(&value), type.size};
}

}  // namespace

std::span<const ElementType> elementTypes() { return kTypes; }

const ElementType* findElementType(std::string_view name) {
  for (const ElementType& type : kTypes) {
    if (!type.msl.empty() && (type.name == name || type.msl == name)) return &type;
  }
  return nullptr;
}

const ElementType* findNumpyType(std::string_view name) {
  const ElementType* type = std::ranges::find(kTypes, name, &ElementType::numpy);
  return type == std::end(kTypes) || type->msl.empty() ? nullptr : type;
}

double ElementType::load(const char* element) const {
  const uint64_t bits = loadBits(element, size);
  if (kind == signedInteger) return static_cast<double>(signExtend(bits, size));
  if (!isReal()) return static_cast<double>(bits);
  if (size == 8) return std::bit_cast<double>(bits);
  if (size == 2 && kind == real) return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
  return std::bit_cast<float>(static_cast<uint32_t>(kind == bfloat ? bits << 16 : bits));
}

void ElementType::store(char* element, double value) const {
  const uint64_t bits = roundedBits(*this, value);
  std::memcpy(element, &bits, size);
}

std::string ElementType::rounded(double value) const {
  std::string bytes(size, 0);
  store(bytes.data(), value);
  if (std::isfinite(value) && !std::isfinite(load(bytes.data()))) {
    fail(ErrorKind::misuse, "{} is too large for a {}", value, msl);
  }
  return bytes;
}

std::string ElementType::parse(std::string_view text) const {
  if (kind == boolean && (text == "true" || text == "false")) return std::string(1, text == "true");
  if (!isReal()) return parseInteger(*this, text);
  double value = 0;
  if (!parseWhole(text.substr(text.starts_with('+')), value)) fail(ErrorKind::misuse, "'{}' is not a number", text);
  return rounded(value);
}

std::string ElementType::format(const char* element) const {
  if (isReal()) return fmt::format("{:.6g}", load(element));
  const uint64_t bits = loadBits(element, size);
  return kind == signedInteger ? std::to_string(signExtend(bits, size)) : std::to_string(bits);
}

std::optional<uint64_t> bytesOf(const ElementType& type, const Shape& shape) {
  if (std::ranges::count(shape, 0) != 0) return 0;
  uint64_t bytes = type.size;
  for (const uint64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
  }
  return bytes;
}

}  // namespace smelt::launch
