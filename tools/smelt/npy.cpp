#include "npy.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>

#include "support/error.hpp"

namespace smelt::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 1 << 20;
constexpr size_t kMaxRank = 64;  // NumPy's own limit

/// The header is a Python dictionary, of which NumPy's writers use a small part of the syntax.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    expect("{");
    while (!accept("}")) {
      readEntry();
      if (!accept(",") && !rest_.starts_with('}')) expect("}");
    }
    if (!descriptor || !columnMajor || !shape)
      fail(ErrorKind::misuse, "its header lacks descr, fortran_order or shape");
  }

  std::optional<std::string> descriptor;
  std::optional<bool> columnMajor;
  std::optional<Shape> shape;

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    fail(ErrorKind::misuse, "its header is damaged: expected {} with {} bytes to go", expected, rest_.size());
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }

  std::string readString() {
    accept("u");  // Python 2
    const size_t end = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return std::string(text);
  }

  Shape readShape() {
    Shape extents;
    expect("(");
    while (!accept(")")) {
      if (extents.size() == kMaxRank) fail(ErrorKind::misuse, "it has more than {} dimensions", kMaxRank);
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extents.emplace_back());
      if (error != std::errc()) malformed("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2
      if (!accept(",") && !rest_.starts_with(')')) expect(")");
    }
    return extents;
  }

  void readEntry() {
    const std::string key = readString();
    expect(":");
    if (key == "descr") {
      if (accept("[")) fail(ErrorKind::misuse, "it is a structured array: save its bytes, with .view(np.uint8)");
      descriptor = readString();
    } else if (key == "fortran_order") {
      columnMajor = accept("True");
      if (!*columnMajor) expect("False");
    } else if (key == "shape") {
      shape = readShape();
    } else {
      malformed("descr, fortran_order or shape");
    }
  }

  std::string_view rest_;
};

std::string typeCode(const ElementType& type) { return fmt::format("{}{}", static_cast<char>(type.kind), type.size); }

const ElementType& typeOf(std::string_view descriptor) {
  const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const ElementType& type : elementTypes()) {
    if (code == typeCode(type)) return type;
  }
  fail(ErrorKind::misuse, "its element type '{}' is not one of Metal's scalars", descriptor.substr(0, 32));
}

/// Grows with what is read, so that a header cannot claim memory that the file does not back.
std::string readBytes(std::istream& file, size_t count, const char* what) {
  constexpr size_t kChunk = 1 << 24;
  std::string bytes;
  while (bytes.size() < count) {
    const size_t start = bytes.size();
    bytes.resize(std::min(count, start + kChunk));
    if (file.read(&bytes[start], bytes.size() - start)) continue;
    if (file.bad()) fail(ErrorKind::misuse, "{}", std::strerror(errno));
    fail(ErrorKind::misuse, "it is cut short: its {} has {} of {} bytes", what, start + file.gcount(), count);
  }
  return bytes;
}

Header readHeader(std::istream& file) {
  const std::string start = readBytes(file, kMagic.size() + 2, "signature");
  if (start.starts_with("PK"))
    fail(ErrorKind::misuse, "it is an .npz archive: unzip it, or save one array with np.save");
  if (!start.starts_with(kMagic)) fail(ErrorKind::misuse, "it is not an .npy file");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) fail(ErrorKind::misuse, "its format version is {}, not 1, 2 or 3", version);
  const std::string lengthBytes = readBytes(file, version == 1 ? 2 : 4, "header's length");
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  if (length > kMaxHeaderBytes)
    fail(ErrorKind::misuse, "its header has {} bytes; the limit is {}", length, kMaxHeaderBytes);
  return Header(readBytes(file, length, "header"));
}

std::string toRowMajor(const Array& array) {
  const size_t rank = array.shape.size(), size = array.type->size;
  Shape index(rank), strides(rank, size);
  for (size_t axis = 1; axis < rank; ++axis) strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  std::string bytes(array.bytes.size(), 0);
  for (size_t to = 0, from = 0; to < bytes.size(); to += size) {
    std::memcpy(&bytes[to], &array.bytes[from], size);
    for (size_t axis = rank; axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      from -= strides[axis] * array.shape[axis];
      index[axis] = 0;
    }
  }
  return bytes;
}

}  // namespace

Array readNpy(const std::string& path) try {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(ErrorKind::notFound, "{}", std::strerror(errno));
  const Header header = readHeader(file);
  Array array{&typeOf(*header.descriptor), *header.shape};
  array.bytes = readBytes(file, byteCount(*array.type, array.shape), "data");
  if (file.peek() != std::ifstream::traits_type::eof()) {
    printMessage("warning", fmt::format("{} goes on after its first array; the rest is not read", path));
  }
  if (header.descriptor->starts_with('>')) {
    for (auto element = array.bytes.begin(); element != array.bytes.end(); element += array.type->size) {
      std::reverse(element, element + array.type->size);
    }
  }
  if (*header.columnMajor) array.bytes = toRowMajor(array);
  return array;
} catch (const Error& error) {
  fail(error.kind(), "cannot read {}: {}", path, error.what());
}

void writeNpy(const std::string& path, const Array& array) {
  constexpr size_t kAlignment = 64, kPrefixBytes = kMagic.size() + 4;
  std::string shape;
  for (const uint64_t extent : array.shape) shape += fmt::format("{}{}", shape.empty() ? "" : ", ", extent);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", array.type->size == 1 ? '|' : '<',
                  typeCode(*array.type), shape, array.shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ') += '\n';
  std::ofstream file(path, std::ios::binary);
  file << kMagic << '\1' << '\0' << static_cast<char>(header.size()) << static_cast<char>(header.size() >> 8);
  if (!(file << header << array.bytes).flush())
    fail(ErrorKind::misuse, "cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace smelt::cli
