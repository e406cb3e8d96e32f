// NS::String, and the classes that only wrap bytes: NS::URL, NS::Data and NS::Bundle.
#include <filesystem>
#include <map>
#include <mutex>

#include "metal/object.hpp"

namespace smelt::metal {
namespace {

struct TextObject : Object {
  bool equals(const Object& other) const override {
    return typeid(*this) == typeid(other) && text == static_cast<const TextObject&>(other).text;
  }
  size_t hash() const override { return std::hash<std::string>()(text); }
  std::string describe() const override { return text; }

  std::string text;
};
struct StringObject final : TextObject {};
struct UrlObject final : TextObject {};
struct DataObject final : TextObject {
  std::string describe() const override { return fmt::format("<{} bytes>", text.size()); }
};

struct BundleObject final : Object {
  explicit BundleObject(std::string folder)
      : path(makeString(std::move(folder))), url(NS::TransferPtr(NS::URL::alloc()->initFileURLWithPath(path.get()))) {}

  Ref<NS::String> path;
  Ref<NS::URL> url;
};

/// A byte that is not part of a UTF-8 sequence stands for itself.
std::u16string toUtf16(std::string_view text) {
  std::u16string units;
  for (size_t at = 0; at < text.size();) {
    char32_t code = static_cast<unsigned char>(text[at++]);
    int pending = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : code >= 0xC0 ? 1 : 0;
    if (pending != 0) code &= 0x3F >> pending;
    for (; pending != 0 && at < text.size() && (text[at] & 0xC0) == 0x80; --pending)
      code = code << 6 | (text[at++] & 0x3F);
    if (code >= 0x10000) units += static_cast<char16_t>(0xD800 + ((code - 0x10000) >> 10));
    units += static_cast<char16_t>(code >= 0x10000 ? 0xDC00 + (code & 0x3FF) : code);
  }
  return units;
}

std::u16string searchable(const NS::String* string, bool ignoreCase) {
  std::u16string units = toUtf16(textOf(string));
  for (char16_t& unit : units) {
    if (ignoreCase && unit >= 'A' && unit <= 'Z') unit += 'a' - 'A';
  }
  return units;
}

}  // namespace

SMELT_HANDLE(NS::String, StringObject)
SMELT_HANDLE(NS::URL, UrlObject)
SMELT_HANDLE(NS::Data, DataObject)
SMELT_HANDLE(NS::Bundle, BundleObject)

Ref<NS::String> makeString(std::string text) {
  auto* string = new StringObject;
  string->text = std::move(text);
  return NS::TransferPtr(handle(string));
}

NS::String* autoreleasedString(std::string text) { return autoreleased(transfer(makeString(std::move(text)))); }

const std::string& textOf(const NS::String* string) {
  static const auto* const empty = new std::string;
  return string ? impl(string)->text : *empty;
}

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

String* detail::constantString(const char* text) {
  static std::mutex mutex;
  static auto* const strings = new std::map<std::string, String*, std::less<>>;
  const std::lock_guard lock(mutex);
  if (const auto known = strings->find(text); known != strings->end()) return known->second;
  String* string = transfer(makeString(text));
  impl(string)->makeImmortal();
  return (*strings)[text] = string;
}

SMELT_ALLOC_INIT(String)

String* String::string() { return autoreleased(alloc()); }
String* String::string(const String* other) { return autoreleased(alloc()->init(other)); }
String* String::string(const char* text, StringEncoding encoding) {
  return autoreleased(alloc()->init(text, encoding));
}

String* String::init(const String* other) {
  if (impl(this)) impl(this)->text = textOf(other);
  return this;
}

String* String::init(const char* text, StringEncoding encoding) {
  return init(const_cast<char*>(text), text ? std::strlen(text) : 0, encoding, false);
}

String* String::init(void* bytes, UInteger length, StringEncoding, bool freeBytes) {
  if (!impl(this)) return nullptr;
  if (!bytes) {
    smelt::printMessage("error", "NS::String: the text is null");
    release();
    return nullptr;
  }
  impl(this)->text.assign(static_cast<const char*>(bytes), length);
  if (freeBytes) std::free(bytes);
  return this;
}

SMELT_GETTER(String, utf8String, self->text.c_str())
SMELT_GETTER(String, fileSystemRepresentation, self->text.c_str())
SMELT_GETTER(String, length, toUtf16(self->text).size())

const char* String::cString(StringEncoding) const { return utf8String(); }
UInteger String::lengthOfBytes(StringEncoding) const { return textOf(this).size(); }
UInteger String::maximumLengthOfBytes(StringEncoding encoding) const { return lengthOfBytes(encoding); }
bool String::isEqualToString(const String* other) const { return isEqual(other); }

unichar String::character(UInteger index) const {
  if (!impl(this)) return 0;
  const std::u16string units = toUtf16(textOf(this));
  if (index < units.size()) return units[index];
  smelt::printMessage("error",
                      fmt::format("NS::String::character: index {}, but the length is {}", index, units.size()));
  return 0;
}

ComparisonResult String::caseInsensitiveCompare(const String* other) const {
  const int order = impl(this) ? searchable(this, true).compare(searchable(other, true)) : 0;
  return order < 0 ? OrderedAscending : order > 0 ? OrderedDescending : OrderedSame;
}

Range String::rangeOfString(const String* wanted, StringCompareOptions options) const {
  if (!impl(this)) return {0, 0};
  const std::u16string text = searchable(this, options & CaseInsensitiveSearch);
  const std::u16string part = searchable(wanted, options & CaseInsensitiveSearch);
  const bool backwards = options & BackwardsSearch;
  const size_t at = backwards ? text.rfind(part) : text.find(part);
  const bool isAtEdge = at == (backwards ? text.size() - part.size() : 0);
  if (part.empty() || at == std::u16string::npos || ((options & AnchoredSearch) && !isAtEdge)) return {NotFound, 0};
  return {at, part.size()};
}

String* String::stringByAppendingString(const String* suffix) const {
  return impl(this) ? autoreleasedString(textOf(this) + textOf(suffix)) : nullptr;
}

URL* URL::alloc() { return handle(new UrlObject); }
URL* URL::fileURLWithPath(const String* path) { return autoreleased(alloc()->initFileURLWithPath(path)); }

URL* URL::initFileURLWithPath(const String* path) {
  if (impl(this)) impl(this)->text = textOf(path);
  return this;
}

SMELT_GETTER(URL, fileSystemRepresentation, self->text.c_str())

Data* Data::data(const void* bytes, UInteger length) {
  auto* data = new DataObject;
  if (bytes) data->text.assign(static_cast<const char*>(bytes), length);
  return autoreleased(handle(data));
}

SMELT_GETTER(Data, bytes, self->text.data())
SMELT_GETTER(Data, mutableBytes, self->text.data())
SMELT_GETTER(Data, length, self->text.size())

Bundle* Bundle::mainBundle() {
  static Bundle* const main = [] {
    std::error_code ignored;
    auto* bundle = new BundleObject(std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path());
    bundle->makeImmortal();
    return handle(bundle);
  }();
  return main;
}

Bundle* Bundle::bundle(const String* path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(textOf(path), ignored)) return nullptr;
  return autoreleased(handle(new BundleObject(textOf(path))));
}

Bundle* Bundle::bundle(const URL* url) { return url ? bundle(makeString(impl(url)->text).get()) : nullptr; }

SMELT_GETTER(Bundle, bundlePath, self->path)
SMELT_GETTER(Bundle, bundleURL, self->url)
SMELT_GETTER(Bundle, resourcePath, self->path)
SMELT_GETTER(Bundle, resourceURL, self->url)

}  // namespace NS
