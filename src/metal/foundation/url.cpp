// NS::URL, and NS::Bundle, which is the URL of a folder.
#include "metal/foundation/url.hpp"

#include <charconv>
#include <filesystem>

namespace smelt::metal {
namespace {

struct BundleObject final : Object {
  SMELT_CLASS(NSBundle)
  explicit BundleObject(std::string folder)
      : path(makeString(std::move(folder))), url(NS::TransferPtr(NS::URL::alloc()->initFileURLWithPath(path.get()))) {}

  Ref<NS::String> path;
  Ref<NS::URL> url;
};

}  // namespace

SMELT_HANDLE(NS::Bundle, BundleObject)

void UrlObject::parse(std::string_view text) {
  const size_t schemeEnd = text.find("://");
  scheme = schemeEnd == std::string_view::npos ? "" : text.substr(0, schemeEnd);
  if (schemeEnd != std::string_view::npos) {
    text.remove_prefix(schemeEnd + 3);
    host = text.substr(0, text.find('/'));
    text.remove_prefix(host.size());
  }
  path.clear();
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    const char* digits = text.data() + at + 1;
    unsigned char escaped = 0;
    if (byte == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2) {
      byte = escaped;
      at += 2;
    }
    path += static_cast<char>(byte);
  }
}

bool UrlObject::equals(const Object& other) const {
  return typeid(other) == typeid(UrlObject) && describe() == other.describe();
}

std::string UrlObject::describe() const {
  std::error_code ignored;
  std::string text = scheme.empty() ? "" : scheme + "://" + host;
  for (const unsigned char byte : scheme == "file" ? std::filesystem::absolute(path, ignored).string() : path) {
    const bool isPlain = byte < 0x80 && (std::isalnum(byte) || (byte != 0 && std::strchr("-._~!$&'()*+,=:@/", byte)));
    text += isPlain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return text;
}

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

URL* URL::alloc() { return handle(new UrlObject); }
URL* URL::fileURLWithPath(const String* path) { return autoreleased(alloc()->initFileURLWithPath(path)); }

URL* URL::initFileURLWithPath(const String* path) {
  if (impl(this)) impl(this)->path = textOf(path);
  return this;
}

SMELT_GETTER(URL, fileSystemRepresentation, self->path.c_str())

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

Bundle* Bundle::bundle(const URL* url) { return impl(url) ? bundle(makeString(impl(url)->path).get()) : nullptr; }

SMELT_GETTER(Bundle, bundlePath, self->path)
SMELT_GETTER(Bundle, bundleURL, self->url)
SMELT_GETTER(Bundle, resourcePath, self->path)
SMELT_GETTER(Bundle, resourceURL, self->url)

}  // namespace NS
