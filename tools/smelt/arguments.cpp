#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <random>

#include "npy.hpp"
#include "support/error.hpp"

namespace smelt::cli {
namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string_view part = text.substr(start, end - start);
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    parts.push_back(part);
    start = end + 1;
  }
  return parts;
}

const ElementType& elementType(std::string_view name) {
  if (const ElementType* type = findElementType(name)) return *type;
  fail(ErrorKind::misuse, "'{}' is not a type: use f32, f16, bf16, i8, u8, i16, u16, i32, u32, i64, u64 or bool", name);
}

Array generate(const std::vector<std::string_view>& parts, uint64_t seed) {
  if (parts.size() != 3) fail(ErrorKind::misuse, "expected {0}:TYPE:SHAPE, such as {0}:f32:64x64", parts[0]);
  Array array{&elementType(parts[1])};
  for (const std::string_view extent : split(parts[2], "x,")) array.shape.push_back(parseCount(extent, INT64_MAX));
  const ElementType& type = *array.type;
  array.bytes.resize(byteCount(type, array.shape));
  const auto fill = [&](auto valueAt) {
    for (size_t index = 0; index < array.count(); ++index) type.store(&array.bytes[index * type.size], valueAt(index));
  };
  std::mt19937_64 generator(seed);
  const uint64_t integers = type.kind == ElementType::Kind::boolean ? 2 : 100;
  if (parts[0] == "ones") fill([](size_t) { return 1; });
  if (parts[0] == "iota") fill([](size_t index) { return index; });
  if (parts[0] == "rand")
    fill([&](size_t) { return type.isReal() ? (generator() >> 40) * 0x1p-24 : generator() % integers; });
  return array;
}

/// TYPE:NUMBER items, each at its natural alignment.
Array parseFields(std::string_view text, const msl::ValueType& type) {
  std::string bytes;
  const auto align = [&](size_t alignment) { bytes.resize((bytes.size() + alignment - 1) / alignment * alignment); };
  for (const std::string_view field : split(text, ",")) {
    const auto parts = split(field, ":");
    if (parts.size() != 2)
      fail(ErrorKind::misuse, "{} is a struct: give each field a type, as in u32:5,f32:0.5", type.name);
    const ElementType& element = elementType(parts[0]);
    align(element.size);
    bytes += element.parse(parts[1]);
  }
  align(type.alignment);
  if (bytes.size() != type.size) {
    fail(ErrorKind::misuse, "the fields take {} bytes, but {} takes {}", bytes.size(), type.name, type.size);
  }
  return {&elementType("u8"), {bytes.size()}, bytes};
}

void checkArray(const Array& array, const msl::ValueType& type) {
  if (array.bytes.empty()) fail(ErrorKind::misuse, "the array {} is empty", array.description());
  launch::checkElements(type, *array.type, array.shape, array.bytes.size());
  if (array.type->msl.empty()) fail(ErrorKind::misuse, "the elements are float64, and Metal has no double");
}

bool looksLikeNumbers(std::string_view text) {
  const std::string_view first = split(text, ",:")[0];
  if (text.ends_with(".npy")) return false;
  if (findElementType(first) != nullptr || first == "true" || first == "false") return true;
  if (first == "inf" || first == "-inf" || first == "nan") return true;
  return first.find_first_of("0123456789") <= first.find_first_not_of("+-.") && first.find('/') == first.npos;
}

}  // namespace

std::map<std::string, std::string> parseAssignments(const std::vector<std::string>& items, std::string_view option) {
  std::map<std::string, std::string> values;
  for (const std::string& item : items) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos || equals + 1 == item.size()) {
      fail(ErrorKind::misuse, "{} {}: expected NAME=VALUE", option, item);
    }
    const std::string name = item.substr(0, equals);
    if (!values.emplace(name, item.substr(equals + 1)).second)
      fail(ErrorKind::misuse, "{} {} is given twice", option, name);
  }
  return values;
}

uint64_t parseCount(std::string_view text, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value == 0 || value > most) {
    fail(ErrorKind::misuse, "'{}' is not a whole number from 1 to {}", text, most);
  }
  return value;
}

backend::Size3 parseSize(std::string_view text, std::string_view option) try {
  const auto parts = split(text, ",x");
  if (parts.size() > 3) fail(ErrorKind::misuse, "it has {} dimensions; the limit is 3", parts.size());
  backend::Size3 size{1, 1, 1};
  std::ranges::transform(parts, size.begin(), [](auto part) { return parseCount(part, UINT32_MAX); });
  return size;
} catch (const Error& error) {
  fail(error.kind(), "{} {}: {}", option, text, error.what());
}

Array parseNumbers(std::string_view text, const msl::ValueType& type, bool justOne) {
  const ElementType* element = findElementType(type.scalar);
  if (element == nullptr) return parseFields(text, type);
  const auto numbers = split(text, ",");
  launch::checkNumberCount(type, *element, numbers.size(), justOne);
  std::string bytes;
  for (const std::string_view number : numbers) bytes += element->parse(number);
  Array array{.type = element, .bytes = launch::padNumbers(type, *element, bytes)};
  array.shape = {array.count()};
  return array;
}

Value parseValue(const std::string& text, const msl::Parameter& parameter, uint64_t seed) try {
  if (looksLikeNumbers(text)) return {parseNumbers(text, parameter.type, parameter.isReference), true};
  const auto parts = split(text, ":");
  const bool generated = parts[0] == "rand" || parts[0] == "zeros" || parts[0] == "ones" || parts[0] == "iota";
  std::error_code ignored;
  if (!generated && !text.ends_with(".npy") && !std::filesystem::exists(text, ignored)) {
    fail(ErrorKind::misuse, "this is not a number, a file, or rand, zeros, ones or iota with a type and a shape");
  }
  // Each parameter draws its own numbers, whatever the others are.
  Array array = generated ? generate(parts, seed * msl::kMaxBufferSlots + parameter.slot) : readNpy(text);
  checkArray(array, parameter.type);
  return {std::move(array), false};
} catch (const Error& error) {
  fail(error.kind(), "--arg {}={} (for {}): {}", parameter.name, text, declarationOf(parameter), error.what());
}

}  // namespace smelt::cli
