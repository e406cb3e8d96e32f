// NS::Array, NS::Dictionary, and NS::Error, which is little more than a dictionary.
#include "metal/object.hpp"

namespace smelt::metal {
namespace {

using Elements = std::vector<Ref<NS::Object>>;

struct ArrayObject final : Object {
  Elements elements;
};

struct EnumeratorObject final : Object {
  explicit EnumeratorObject(Elements all) : elements(std::move(all)) {}
  Elements elements;
  size_t next = 0;
};

struct DictionaryObject final : Object {
  Entries::iterator find(const NS::Object* key) {
    return std::ranges::find_if(entries, [&](const auto& entry) { return entry.first->isEqual(key); });
  }
  Entries entries;
};

struct ErrorObject final : Object {
  NS::String* text(NS::ErrorUserInfoKey key) const { return userInfo->object<NS::String>(key); }
  std::string describe() const override {
    return fmt::format("Error Domain={} Code={} \"{}\"", textOf(domain.get()), code,
                       textOf(text(NS::LocalizedDescriptionKey)));
  }

  Ref<NS::String> domain;
  NS::Integer code = 0;
  Ref<NS::Dictionary> userInfo = makeDictionary({});
};

}  // namespace

SMELT_HANDLE(NS::Array, ArrayObject)
SMELT_HANDLE(NS::Dictionary, DictionaryObject)
SMELT_HANDLE(NS::Error, ErrorObject)

Ref<NS::Array> makeArray(Elements elements) {
  auto array = NS::TransferPtr(NS::Array::alloc());
  impl(array.get())->elements = std::move(elements);
  return array;
}

Ref<NS::Dictionary> makeDictionary(Entries entries) {
  auto dictionary = NS::TransferPtr(NS::Dictionary::alloc());
  impl(dictionary.get())->entries = std::move(entries);
  return dictionary;
}

const Entries& entriesOf(const NS::Dictionary& dictionary) { return impl(&dictionary)->entries; }

Ref<NS::Error> makeError(NS::ErrorDomain domain, NS::Integer code, std::string description) {
  const auto userInfo = makeDictionary({{retained(NS::LocalizedDescriptionKey), makeString(std::move(description))}});
  return NS::TransferPtr(NS::Error::alloc()->init(domain, code, userInfo.get()));
}

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

void* detail::nextObject(const void* enumerator) {
  auto* self = static_cast<EnumeratorObject*>(const_cast<void*>(enumerator));
  return self && self->next < self->elements.size() ? self->elements[self->next++].get() : nullptr;
}

SMELT_ALLOC_INIT(Array)
SMELT_GETTER(Array, count, self->elements.size())

Array* Array::array() { return autoreleased(alloc()); }
Array* Array::array(const Object* object) { return array(&object, 1); }
Array* Array::array(const Object* const* objects, UInteger count) {
  return autoreleased(alloc()->init(objects, count));
}

Array* Array::init(const Object* const* objects, UInteger count) {
  for (UInteger index = 0; impl(this) && index < count; ++index)
    impl(this)->elements.push_back(retained(objects[index]));
  return this;
}

void* Array::element(UInteger index) const {
  if (index < count()) return impl(this)->elements[index].get();
  if (impl(this))
    smelt::printMessage("error", fmt::format("NS::Array::object: index {}, but the count is {}", index, count()));
  return nullptr;
}

Enumerator<Object>* Array::objectEnumerator() const {
  if (!impl(this)) return nullptr;
  return autoreleased(reinterpret_cast<Enumerator<Object>*>(new EnumeratorObject(impl(this)->elements)));
}

SMELT_ALLOC_INIT(Dictionary)
SMELT_GETTER(Dictionary, count, self->entries.size())

Dictionary* Dictionary::dictionary() { return autoreleased(alloc()); }
Dictionary* Dictionary::dictionary(const Object* object, const Object* key) { return dictionary(&object, &key, 1); }
Dictionary* Dictionary::dictionary(const Object* const* objects, const Object* const* keys, UInteger count) {
  return autoreleased(alloc()->init(objects, keys, count));
}

Dictionary* Dictionary::init(const Object* const* objects, const Object* const* keys, UInteger count) {
  auto* self = impl(this);
  for (UInteger index = 0; self && index < count; ++index) {
    if (self->find(keys[index]) == self->entries.end())
      self->entries.emplace_back(retained(keys[index]), retained(objects[index]));
  }
  return this;
}

void* Dictionary::find(const Object* key) const {
  if (!impl(this)) return nullptr;
  const auto entry = impl(this)->find(key);
  return entry == impl(this)->entries.end() ? nullptr : entry->second.get();
}

void* Dictionary::enumerateKeys() const {
  if (!impl(this)) return nullptr;
  Elements keys;
  for (const auto& [key, value] : impl(this)->entries) keys.push_back(key);
  return autoreleased(new EnumeratorObject(std::move(keys)));
}

SMELT_ALLOC_INIT(Error)
SMELT_GETTER(Error, domain, self->domain)
SMELT_GETTER(Error, code, self->code)
SMELT_GETTER(Error, userInfo, self->userInfo)
SMELT_GETTER(Error, localizedFailureReason, self->text(LocalizedFailureReasonErrorKey))
SMELT_GETTER(Error, localizedRecoverySuggestion, self->text(LocalizedRecoverySuggestionErrorKey))

Error* Error::error(ErrorDomain domain, Integer code, Dictionary* userInfo) {
  return autoreleased(alloc()->init(domain, code, userInfo));
}

Error* Error::init(ErrorDomain domain, Integer code, Dictionary* userInfo) {
  if (auto* self = impl(this)) {
    self->domain = retained(domain);
    self->code = code;
    if (userInfo) self->userInfo = retained(userInfo);
  }
  return this;
}

String* Error::localizedDescription() const {
  String* given = impl(this) ? impl(this)->text(LocalizedDescriptionKey) : nullptr;
  return given ? given : description();
}

}  // namespace NS
