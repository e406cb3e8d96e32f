#include "metal/foundation/string.hpp"

#include <map>
#include <mutex>

#include "metal/foundation/text.hpp"

namespace smelt::metal {

const std::u16string& StringObject::units() const {
  std::u16string* known = units_;
  if (known) return *known;
  auto made = std::make_unique<std::u16string>(toUtf16(text_));
  return units_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

const char* StringObject::lentText() const {
  if (!keepsFreedObjects()) return text_.c_str();
  LentBytes* known = lent_;
  if (known) return known->data();
  auto made = std::make_unique<LentBytes>(text_.c_str(), text_.c_str() + text_.size() + 1);
  return (lent_.compare_exchange_strong(known, made.get()) ? made.release() : known)->data();
}

NS::Range StringObject::find(const StringObject& wanted, NS::StringCompareOptions options, NS::Range within) const {
  const std::u16string_view text = std::u16string_view(units()).substr(within.location, within.length);
  const std::u16string& part = wanted.units();
  if (part.empty() || part.size() > text.size()) return {NS::NotFound, 0};

  const bool backwards = options & NS::BackwardsSearch;
  const size_t slack = (options & NS::AnchoredSearch) ? text.size() - part.size() : 0;
  const size_t skipped = backwards ? slack : 0;
  const std::u16string_view searched = text.substr(skipped, text.size() - slack);
  const auto same = [&](char16_t left, char16_t right) {
    return left == right || ((options & NS::CaseInsensitiveSearch) && toLowerCase({left}) == toLowerCase({right}));
  };
  const auto match =
      backwards ? std::ranges::find_end(searched, part, same) : std::ranges::search(searched, part, same);
  if (match.empty()) return {NS::NotFound, 0};
  return {within.location + skipped + (match.begin() - searched.begin()), part.size()};
}

void StringObject::assign(std::string text) {
  text_ = std::move(text);
  delete units_.exchange(nullptr);
  delete lent_.exchange(nullptr);
}

void StringObject::append(const std::string& text) {
  if (std::u16string* known = units_) *known += toUtf16(text);
  text_ += text;
  delete lent_.exchange(nullptr);
}

bool StringObject::equals(const Object& other) const {
  const auto* string = dynamic_cast<const StringObject*>(&other);
  return string && text_ == string->text_;
}

StringObject* impl(const NS::String* string) {
  if (string && !unlessFreed(string)) return new StringObject;
  if (!string || !isForeign(string)) return reinterpret_cast<StringObject*>(const_cast<NS::String*>(string));
  if (Object* literal = foreign.stringOfLiteral(string)) return static_cast<StringObject*>(literal);
  reportMisuse(fmt::format("{} was given where a string is needed", foreign.describe(string)));
  return impl(MTLSTR(""));
}

Ref<NS::String> makeString(std::string text) { return NS::TransferPtr(handle(new StringObject(std::move(text)))); }

NS::String* autoreleasedString(std::string text) { return autoreleased(transfer(makeString(std::move(text)))); }

const std::string& textOf(const NS::String* string) {
  static const auto* const empty = new std::string;
  return string ? impl(string)->text() : *empty;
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
  if (impl(this)) impl(this)->assign(textOf(other));
  return this;
}

String* String::init(const char* text, StringEncoding encoding) {
  return init(const_cast<char*>(text), text ? std::strlen(text) : 0, encoding, false);
}

String* String::init(void* bytes, UInteger length, StringEncoding, bool freeBytes) {
  if (!impl(this)) return nullptr;
  if (!bytes) {
    reportMisuse("NS::String: the text is null");
    release();
    return nullptr;
  }
  impl(this)->assign({static_cast<const char*>(bytes), length});
  if (freeBytes) std::free(bytes);
  return this;
}

SMELT_GETTER(String, utf8String, self->lentText())
SMELT_GETTER(String, fileSystemRepresentation, self->lentText())
SMELT_GETTER(String, length, self->units().size())

const char* String::cString(StringEncoding) const { return utf8String(); }
UInteger String::lengthOfBytes(StringEncoding) const { return textOf(this).size(); }
UInteger String::maximumLengthOfBytes(StringEncoding encoding) const { return lengthOfBytes(encoding); }
bool String::isEqualToString(const String* other) const { return isEqual(other); }

unichar String::character(UInteger index) const {
  if (index < length()) return impl(this)->units()[index];
  if (impl(this)) reportMisuse(fmt::format("NS::String::character: index {}, but the length is {}", index, length()));
  return 0;
}

ComparisonResult String::caseInsensitiveCompare(const String* other) const {
  const int order = impl(this) ? toLowerCase(impl(this)->units()).compare(toLowerCase(toUtf16(textOf(other)))) : 0;
  return order < 0 ? OrderedAscending : order > 0 ? OrderedDescending : OrderedSame;
}

Range String::rangeOfString(const String* wanted, StringCompareOptions options) const {
  if (!impl(this)) return {0, 0};
  return wanted ? impl(this)->find(*impl(wanted), options, {0, length()}) : Range(NotFound, 0);
}

String* String::stringByAppendingString(const String* suffix) const {
  return impl(this) ? autoreleasedString(textOf(this) + textOf(suffix)) : nullptr;
}

}  // namespace NS
