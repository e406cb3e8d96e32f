#include "metal/foundation/collections.hpp"

namespace smelt::metal {
namespace {

/// A collection may hold itself, or be nested deeper than the stack could follow.
constexpr int kDeepestDescription = 64;

std::string indented(const NS::Object* object) {
  thread_local std::vector<const NS::Object*> describing;
  if (describing.size() == kDeepestDescription || std::ranges::count(describing, object) != 0) return "...";
  describing.push_back(object);
  const std::string description = describe(object);
  describing.pop_back();
  std::string text;
  for (const char letter : description) text += letter == '\n' ? "\n    " : std::string(1, letter);
  return text;
}

std::string listed(const Collection& collection) {
  std::string text = "(";
  for (size_t index = 0; index < collection.count(); ++index)
    text += (index == 0 ? "\n    " : ",\n    ") + indented(collection.at(index));
  return text + "\n)";
}

template <class Copy>
Object* copyOf(const Table& table) {
  auto* copy = new Copy;
  copy->assign(table.entries());
  return copy;
}

}  // namespace

Elements Collection::all() const {
  Elements elements;
  for (size_t index = 0; index < count(); ++index) elements.push_back(retained(at(index)));
  return elements;
}

bool ArrayObject::equals(const Object& other) const {
  const auto* array = dynamic_cast<const ArrayObject*>(&other);
  return array && std::ranges::equal(elements, array->elements,
                                     [](const auto& left, const auto& right) { return left->isEqual(right.get()); });
}

std::string ArrayObject::describe() const { return listed(*this); }

NS::Object* Table::find(const NS::Object* key) const {
  const auto found = indices_.find(key);
  return found == indices_.end() ? nullptr : entries_[found->second].second.get();
}

void Table::set(const Ref<NS::Object>& key, Ref<NS::Object> value) {
  const auto [found, isNew] = indices_.try_emplace(key.get(), entries_.size());
  if (isNew) entries_.emplace_back(key, nullptr);
  entries_[found->second].second = std::move(value);
  ++changes;
}

void Table::remove(const NS::Object* key) {
  const auto found = indices_.find(key);
  if (found == indices_.end()) return;
  const size_t index = found->second;
  indices_.erase(found);
  const auto removed = std::exchange(entries_[index], entries_.back());  // released once the table is whole again
  entries_.pop_back();
  if (index < entries_.size()) indices_[entries_[index].first.get()] = index;
  ++changes;
}

void Table::assign(const Entries& entries) {
  if (&entries == &entries_) return;
  const Entries removed = std::exchange(entries_, {});
  indices_.clear();
  for (const auto& [key, value] : entries) set(key, value);
  ++changes;
}

bool Table::hasSameEntries(const Table* other) const {
  return other && count() == other->count() && std::ranges::all_of(entries_, [&](const auto& entry) {
           return entry.second->isEqual(other->find(entry.first.get()));
         });
}

std::string DictionaryObject::describe() const {
  std::vector<std::string> lines;
  for (const auto& [key, value] : entries())
    lines.push_back(fmt::format("    {} = {};\n", indented(key.get()), indented(value.get())));
  std::ranges::sort(lines);
  std::string text = "{\n";
  for (const std::string& line : lines) text += line;
  return text + "}";
}

std::string SetObject::describe() const { return "{" + listed(*this) + "}"; }

Object* MutableDictionaryObject::copy() { return copyOf<DictionaryObject>(*this); }
Object* MutableSetObject::copy() { return copyOf<SetObject>(*this); }

Ref<NS::Array> makeArray(std::vector<Ref<NS::Object>> elements) {
  return NS::TransferPtr(handle(new ArrayObject({elements.begin(), elements.end()})));
}

Ref<NS::Dictionary> makeDictionary(const Entries& entries) {
  auto dictionary = NS::TransferPtr(NS::Dictionary::alloc());
  impl(dictionary.get())->assign(entries);
  return dictionary;
}

const Entries& entriesOf(const NS::Dictionary& dictionary) { return impl(&dictionary)->entries(); }

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

void* detail::nextObject(const void* enumerator) {
  return enumerator ? static_cast<EnumeratorObject*>(const_cast<void*>(enumerator))->next() : nullptr;
}

SMELT_ALLOC_INIT(Array)
SMELT_GETTER(Array, count, self->count())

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
  if (index < count()) return impl(this)->at(index);
  if (impl(this)) reportMisuse(fmt::format("NS::Array::object: index {}, but the count is {}", index, count()));
  return nullptr;
}

Enumerator<Object>* Array::objectEnumerator() const {
  if (!impl(this)) return nullptr;
  return autoreleased(reinterpret_cast<Enumerator<Object>*>(new EnumeratorObject(impl(this)->elements)));
}

SMELT_ALLOC_INIT(Dictionary)
SMELT_GETTER(Dictionary, count, self->count())

Dictionary* Dictionary::dictionary() { return autoreleased(alloc()); }
Dictionary* Dictionary::dictionary(const Object* object, const Object* key) { return dictionary(&object, &key, 1); }
Dictionary* Dictionary::dictionary(const Object* const* objects, const Object* const* keys, UInteger count) {
  return autoreleased(alloc()->init(objects, keys, count));
}

Dictionary* Dictionary::init(const Object* const* objects, const Object* const* keys, UInteger count) {
  for (UInteger index = 0; impl(this) && index < count; ++index) {
    if (!find(keys[index])) impl(this)->set(retained(keys[index]), retained(objects[index]));
  }
  return this;
}

void* Dictionary::find(const Object* key) const { return impl(this) ? impl(this)->find(key) : nullptr; }

void* Dictionary::enumerateKeys() const {
  return impl(this) ? autoreleased(new EnumeratorObject(impl(this)->all())) : nullptr;
}

}  // namespace NS
