#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <random>

#include "image.hpp"
#include "launch/textures.hpp"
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
  if (text.ends_with(".npy") || isImageName(std::string(text))) return false;
  if (findElementType(first) != nullptr || first == "true" || first == "false") return true;
  if (first == "inf" || first == "-inf" || first == "nan") return true;
  return first.find_first_of("0123456789") <= first.find_first_not_of("+-.") && first.find('/') == first.npos;
}

/// With the channels that a format has, in its order.
Array readPicture(const std::string& path, std::string_view formatName) {
  Array pixels = readImage(path);
  if (formatName.empty()) return pixels;
  const backend::PixelFormat& format = backend::pixelFormatNamed(formatName);
  if (!holdsPixelsOf(format, *pixels.type))
    fail(ErrorKind::misuse, "the picture has channels of {}, which {} does not hold", pixels.type->name, format.name);
  return withChannels(pixels, "rgba", format.channels);
}

Value asTexture(Array array, const msl::Parameter& parameter, std::string_view format) {
  if (launch::lacksAlpha(backend::TextureType{parameter.type.texture.type}, array.shape)) {
    array.bytes = launch::withAlpha(*array.type, array.bytes);
    array.shape.back() = 4;
  }
  const backend::TextureShape shape = launch::textureShapeOf(parameter.type, *array.type, array.shape, format);
  return {.array = std::move(array), .texture = shape};
}

/// Commas part the options, except within brackets.
Value parseSampler(std::string_view text) {
  std::vector<std::string> options;
  for (const std::string_view part : split(text, ",")) {
    const bool continues =
        !options.empty() && options.back().find('(') != std::string::npos && !options.back().ends_with(')');
    continues ? void(options.back().append(",").append(part)) : void(options.emplace_back(part));
  }
  return {{.bytes = launch::samplerOf(options)}, true};
}

/// One for each channel if a type has such, and else one for the whole texel.
std::pair<const ElementType*, uint64_t> elementsOf(const backend::PixelFormat& format) {
  using enum backend::Encoding;
  const uint64_t bits = format.widths[0], channels = format.channels.size();
  if (bits * channels != 8 * format.size() || bits % 8 != 0 ||
      std::ranges::count(format.widths, bits) != static_cast<int64_t>(channels))
    return {&elementType(fmt::format("u{}", 8 * format.size())), 1};
  const bool isSigned = format.encoding == snorm || format.encoding == signedInteger;
  return {&elementType(fmt::format("{}{}", format.encoding == real ? 'f' : isSigned ? 'i' : 'u', bits)), channels};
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

Value parseValue(const std::string& text, const msl::Parameter& parameter, uint64_t seed, std::string_view format) try {
  if (parameter.count != 0) fail(ErrorKind::unsupported, "only a host in C++ or Objective-C can bind such an array");
  if (parameter.table() == msl::Table::sampler) return parseSampler(text);
  if (looksLikeNumbers(text) && !parameter.hasLayout())
    return {parseNumbers(text, parameter.type, parameter.isReference), true};
  const auto parts = split(text, ":");
  const bool generated = parts[0] == "rand" || parts[0] == "zeros" || parts[0] == "ones" || parts[0] == "iota";
  std::error_code ignored;
  if (!generated && !text.ends_with(".npy") && !isImageName(text) && !std::filesystem::exists(text, ignored)) {
    fail(ErrorKind::misuse, "this is not {}a file, or rand, zeros, ones or iota with a type and a shape",
         parameter.hasLayout() ? "" : "a number, ");
  }
  // Each parameter draws its own numbers, whatever the others are.
  const uint64_t ownSeed = (seed * msl::kMaxBufferSlots + parameter.slot) ^ uint64_t { parameter.isTexture() } << 63;
  const bool isImage = isImageName(text) || (parameter.isTexture() && !text.ends_with(".npy"));
  Array array = generated ? generate(parts, ownSeed) : isImage ? readPicture(text, format) : readNpy(text);
  if (parameter.isTexture()) return asTexture(std::move(array), parameter, format);
  if (parameter.isTensor()) {
    const auto tensor = launch::tensorOf(parameter.type.tensor, *array.type, array.shape);
    return {.array = std::move(array), .tensor = tensor};
  }
  checkArray(array, parameter.type);
  return {std::move(array), false};
} catch (const Error& error) {
  fail(error.kind(), "--arg {}={} (for {}): {}", parameter.name, text, declarationOf(parameter), error.what());
}

Value blankTexture(const msl::Parameter& parameter, const backend::Size3& grid, const std::string& savePath,
                   const ElementType* likeness, std::string_view format) try {
  const backend::TextureType type{parameter.type.texture.type};
  if (type != backend::TextureType::plane)
    fail(ErrorKind::misuse, "only a texture2d gets its size from the grid: give it an --arg");
  const ElementType* ofPicture = likeness && likeness->name == "u16" ? likeness : &elementType("u8");
  const auto [element, channels] = !format.empty() ? elementsOf(backend::pixelFormatNamed(format))
                                   : isImageName(savePath)
                                       ? std::pair(ofPicture, uint64_t{4})
                                       : std::pair(&elementType(parameter.type.scalar), uint64_t{4});
  Value value = asTexture({element, {grid[1], grid[0], channels}}, parameter, format);
  value.array.bytes.resize(byteCount(*element, value.array.shape));
  return value;
} catch (const Error& error) {
  fail(error.kind(), "--save {}={} (for {}): {}", parameter.name, savePath, declarationOf(parameter), error.what());
}

}  // namespace smelt::cli
