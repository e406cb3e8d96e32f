#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "metal/object.hpp"

namespace smelt::metal {

using Elements = std::deque<Ref<NS::Object>>;

struct Collection : Object {
  virtual size_t count() const = 0;
  /// What an enumeration gives: an element, or a dictionary's key.
  virtual NS::Object* at(size_t index) const = 0;
  Elements all() const;
  size_t hash() const override { return count(); }

  /// Lets an enumeration notice a change.
  unsigned long changes = 0;
};

struct ArrayObject : Collection {
  SMELT_CLASS(NSArray)
  explicit ArrayObject(Elements initial = {}) : elements(std::move(initial)) {}
  size_t count() const override { return elements.size(); }
  NS::Object* at(size_t index) const override { return elements[index].get(); }
  bool equals(const Object& other) const override;
  std::string describe() const override;

  Elements elements;
};
SMELT_HANDLE(NS::Array, ArrayObject)

struct MutableArrayObject final : ArrayObject {
  SMELT_CLASS(NSMutableArray)
  using ArrayObject::ArrayObject;
  Object* copy() override { return new ArrayObject(elements); }
};

/// Finds entries by their keys' hash and isEqual. Until one is removed, they keep the order in which they came.
class Table : public Collection {
 public:
  const Entries& entries() const { return entries_; }
  size_t count() const override { return entries_.size(); }
  NS::Object* at(size_t index) const override { return entries_[index].first.get(); }
  /// Null if there is no such key.
  NS::Object* find(const NS::Object* key) const;
  /// A key that is already there stays, with the new value.
  void set(const Ref<NS::Object>& key, Ref<NS::Object> value);
  void remove(const NS::Object* key);
  void assign(const Entries& entries);

 protected:
  bool hasSameEntries(const Table* other) const;

 private:
  struct Hash {
    size_t operator()(const NS::Object* key) const { return key->hash(); }
  };
  struct Equal {
    bool operator()(const NS::Object* left, const NS::Object* right) const {
      return left == right || left->isEqual(right);
    }
  };

  Entries entries_;
  std::unordered_map<const NS::Object*, size_t, Hash, Equal> indices_;
};

struct DictionaryObject : Table {
  SMELT_CLASS(NSDictionary)
  bool equals(const Object& other) const override {
    return hasSameEntries(dynamic_cast<const DictionaryObject*>(&other));
  }
  std::string describe() const override;
};
SMELT_HANDLE(NS::Dictionary, DictionaryObject)

struct MutableDictionaryObject final : DictionaryObject {
  SMELT_CLASS(NSMutableDictionary)
  Object* copy() override;
};

/// Each member is its own value.
struct SetObject : Table {
  SMELT_CLASS(NSSet)
  bool equals(const Object& other) const override { return hasSameEntries(dynamic_cast<const SetObject*>(&other)); }
  std::string describe() const override;
};

struct MutableSetObject final : SetObject {
  SMELT_CLASS(NSMutableSet)
  Object* copy() override;
};

/// Has its own list, so the collection may change.
struct EnumeratorObject final : Object {
  SMELT_CLASS(NSEnumerator)
  explicit EnumeratorObject(Elements all) : elements(std::move(all)) {}
  /// Null after the last one.
  NS::Object* next() { return position < elements.size() ? elements[position++].get() : nullptr; }

  Elements elements;
  size_t position = 0;
};

}  // namespace smelt::metal
