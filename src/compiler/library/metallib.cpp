#include "compiler/library/metallib.hpp"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "support/error.hpp"

namespace smelt::runtime {
namespace {

constexpr std::string_view kMagic = "\x89SMELT\r\n";  // text conversions spoil it
constexpr uint32_t kVersion = 2;
constexpr size_t kLargestLibrary = size_t{256} << 20;
constexpr size_t kMostListItems = 4'000'000;  // in a whole file

bool isApples(std::string_view bytes) {
  // A library, one for several GPUs, and LLVM bitcode with and without its wrapper.
  constexpr std::string_view kMagics[] = {"MTLB", "\xCB\xFE\xBA\xBE", "\xCA\xFE\xBA\xBE", "\xDE\xC0\x17\x0B",
                                          "BC\xC0\xDE"};
  return std::ranges::any_of(kMagics, [&](std::string_view magic) { return bytes.starts_with(magic); });
}

[[noreturn]] void failAsDamaged(std::string_view name, std::string_view reason) {
  fail(ErrorKind::misuse, "{} is damaged ({}); build it again", name, reason);
}

/// The layout of the records, for both directions.
template <class Stream>
void transfer(Stream& stream, msl::IncludedFile& file) {
  stream(file.paths, file.contents);
}

template <class Stream>
void transfer(Stream& stream, StoredUnit& unit) {
  msl::Source& source = unit.source;
  stream(unit.kernelNames, unit.imports, unit.exports, source.path, source.text, source.files,
         source.includeDirectories, source.macros, source.languageVersion, source.mathMode, source.fastFunctions);
  if (stream.version >= 2) stream(source.strict);
}

// The numbers that the format gives to the modes.
constexpr std::array kMathModes = {msl::MathMode::safe, msl::MathMode::relaxed, msl::MathMode::fast,
                                   msl::MathMode::exact};

class Writer {
 public:
  void operator()(const auto&... values) { (put(values), ...); }

  std::string bytes;
  uint32_t version = kVersion;

 private:
  void put(uint32_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void put(bool flag) { put(uint32_t{flag}); }
  void put(msl::MathMode mode) { put(static_cast<uint32_t>(std::ranges::find(kMathModes, mode) - kMathModes.begin())); }
  void put(const std::string& text) {
    put(static_cast<uint32_t>(text.size()));
    bytes += text;
  }
  template <class Item>
  void put(const std::vector<Item>& items) {
    put(static_cast<uint32_t>(items.size()));
    for (const Item& item : items) put(item);
  }
  template <class Record>
  void put(const Record& record) {
    transfer(*this, const_cast<Record&>(record));
  }
};

class Reader {
 public:
  Reader(std::string_view bytes, std::string_view name) : rest_(bytes), name_(name) {}

  void operator()(auto&... values) { (get(values), ...); }
  std::string_view rest() const { return rest_; }

  uint32_t version = kVersion;

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size()) failAsDamaged(name_, "it ends too soon");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  uint32_t number(size_t limit = UINT32_MAX) {
    uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    if (value > limit) failAsDamaged(name_, fmt::format("it has {} where the limit is {}", value, limit));
    return value;
  }

  void get(uint32_t& value) { value = number(); }
  void get(bool& flag) { flag = number(1) != 0; }
  void get(msl::MathMode& mode) { mode = kMathModes[number(kMathModes.size() - 1)]; }
  void get(std::string& text) { text = take(number()); }
  template <class Item>
  void get(std::vector<Item>& items) {
    const uint32_t count = number(itemsLeft_);
    itemsLeft_ -= count;
    for (uint32_t index = 0; index < count; ++index) get(items.emplace_back());
  }
  template <class Record>
  void get(Record& record) {
    transfer(*this, record);
  }

  std::string_view rest_;
  std::string_view name_;
  size_t itemsLeft_ = kMostListItems;
};

std::string compress(const std::string& plain) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);  // units repeat each other's headers
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size());
  if (ZSTD_isError(size)) fail(ErrorKind::internal, "cannot compress a library: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::string decompress(std::string_view packed, std::string_view name) {
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kLargestLibrary) failAsDamaged(name, "its header is cut short or wrong");
  std::string plain(size, '\0');
  const size_t result = ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
  if (ZSTD_isError(result)) failAsDamaged(name, "it is cut short, or does not match its checksum");
  return plain;
}

}  // namespace

StoredUnit storeUnit(msl::Source source, std::string& warnings) {
  msl::Unit unit(source);
  unit.checkTemplates();
  warnings = unit.takeWarnings();
  source.selfContained = true;
  source.files = unit.dependencies().read;
  return {std::move(source), unit.kernelNames(), unit.imports(), unit.exports()};
}

std::vector<std::pair<std::string_view, size_t>> kernelsOf(const std::vector<StoredUnit>& units) {
  std::vector<std::pair<std::string_view, size_t>> kernels;
  for (size_t index = 0; index < units.size(); ++index)
    for (const std::string& name : units[index].kernelNames) kernels.emplace_back(name, index);
  std::ranges::sort(kernels);
  const auto twin = std::ranges::adjacent_find(kernels, {}, [](const auto& kernel) { return kernel.first; });
  if (twin != kernels.end())
    fail(ErrorKind::source, "both {} and {} have a kernel named '{}'", units[twin[0].second].source.path,
         units[twin[1].second].source.path, twin->first);
  return kernels;
}

msl::Source linkedSource(const std::vector<StoredUnit>& units, size_t index) {
  msl::Source source = units[index].source;
  std::vector<size_t> needed{index};
  for (size_t next = 0; next < needed.size(); ++next)
    for (const std::string& name : units[needed[next]].imports)
      for (size_t other = 0; other < units.size(); ++other) {
        if (!std::ranges::binary_search(units[other].exports, name) || std::ranges::count(needed, other) != 0) continue;
        needed.push_back(other);
        source.linked.push_back(units[other].source);
      }
  return source;
}

bool isCompiled(std::string_view bytes) { return bytes.starts_with(kMagic.substr(0, 6)) || isApples(bytes); }

std::string writeMetallib(const std::vector<StoredUnit>& units) {
  kernelsOf(units);
  Writer contents;
  contents(units);
  if (contents.bytes.size() > kLargestLibrary)
    fail(ErrorKind::misuse, "the library's sources come to {} bytes, and the limit is {}", contents.bytes.size(),
         kLargestLibrary);
  Writer file{std::string(kMagic)};
  file(kVersion);
  return file.bytes + compress(contents.bytes);
}

std::vector<StoredUnit> readMetallib(std::string_view bytes, std::string_view name) {
  if (isApples(bytes))
    fail(ErrorKind::unsupported,
         "{} was built by Apple's compiler, whose output Smelt cannot read. Build it again from its .metal files under "
         "`smelt env`",
         name);
  if (!isCompiled(bytes))
    fail(ErrorKind::misuse, "{} is {}. Build one from .metal files with `smelt env -- metal FILE... -o NAME.metallib`",
         name, bytes.empty() ? "empty, and not a compiled library" : "not a compiled library");
  if (!bytes.starts_with(kMagic)) failAsDamaged(name, "it was cut short, or copied as text");

  Reader file(bytes.substr(kMagic.size()), name);
  uint32_t version = 0;
  file(version);
  if (version < 1 || version > kVersion)
    fail(ErrorKind::unsupported,
         "{} has format {}, and this Smelt reads formats 1 to {}. Use a later Smelt, or build it again", name, version,
         kVersion);

  const std::string plain = decompress(file.rest(), name);
  Reader contents(plain, name);
  contents.version = version;
  std::vector<StoredUnit> units;
  contents(units);
  if (!contents.rest().empty()) failAsDamaged(name, "bytes follow its last unit");
  for (StoredUnit& unit : units) {
    unit.source.selfContained = unit.source.impliesInclude = true;
    if (version == 1) unit.source.strict = false;
  }
  return units;
}

std::string readInput(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, 1 << 16> chunk{}; file.read(chunk.data(), chunk.size()) || file.gcount() != 0;) {
    bytes.append(chunk.data(), file.gcount());
    if (bytes.size() > kLargestLibrary)
      fail(ErrorKind::misuse, "{} is longer than the limit of {} bytes", path, kLargestLibrary);
  }
  if (!file.eof())
    fail(errno == ENOENT || errno == ENOTDIR ? ErrorKind::notFound : ErrorKind::misuse, "cannot read {}: {}", path,
         std::strerror(errno));
  return bytes;
}

}  // namespace smelt::runtime
