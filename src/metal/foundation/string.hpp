#pragma once

#include "metal/foundation/lent_bytes.hpp"
#include "metal/object.hpp"

namespace smelt::metal {

/// UTF-8, which is indexed by UTF-16 units.
class StringObject : public Object {
 public:
  SMELT_CLASS(NSString)
  explicit StringObject(std::string text = {}) : text_(std::move(text)) {}
  ~StringObject() override {
    delete units_.load();
    delete lent_.load();
  }

  const std::string& text() const { return text_; }
  /// For the program.
  const char* lentText() const;
  const std::u16string& units() const;
  /// Searches `within`, which must be part of the string.
  NS::Range find(const StringObject& wanted, NS::StringCompareOptions options, NS::Range within) const;

  // Only for a string that is mutable, or not yet initialised.
  void assign(std::string text);
  void append(const std::string& text);

  bool equals(const Object& other) const override;
  size_t hash() const override { return std::hash<std::string>()(text_); }
  std::string describe() const override { return text_; }

 private:
  std::string text_;
  mutable std::atomic<std::u16string*> units_ = nullptr;  // made when first needed
  mutable std::atomic<LentBytes*> lent_ = nullptr;        // likewise, and only under the sanitizer
};

struct MutableStringObject final : StringObject {
  SMELT_CLASS(NSMutableString)
  using StringObject::StringObject;
  Object* copy() override { return new StringObject(text()); }
};

/// Takes an Objective-C literal too.
StringObject* impl(const NS::String* string);
inline NS::String* handle(StringObject* string) { return reinterpret_cast<NS::String*>(string); }

}  // namespace smelt::metal
