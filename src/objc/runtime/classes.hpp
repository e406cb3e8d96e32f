// What the runtime knows of each class. Nothing here is ever freed, so a Class or a Method stays valid.
#pragma once

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "objc/runtime/abi.hpp"

struct objc_method {
  SEL name;
  const char* types;
  IMP implementation;
};

namespace smelt::objc {

struct ClassInfo {
  enum class Stage : uint8_t { loaded, initializing, initialized };

  std::unordered_map<SEL, Method> methods;
  std::vector<Ivar> variables;
  std::vector<objc_property_t> properties;
  std::vector<Protocol*> protocols;
  size_t instanceSize = 0;
  IMP construct = nullptr;
  IMP destruct = nullptr;
  Class instanceClass = nullptr;  // itself, or for a metaclass the class that it describes
  bool isStatic = false;          // its instances lie in an image or on a stack, and have no count
  bool isRegistered = false;
  std::atomic<Stage> stage = Stage::loaded;
  std::thread::id initializer;
};

/// Guards every ClassInfo, and the tables of names. It is never held while the program's code runs.
std::mutex& tablesMutex();

// These need the lock.
std::map<std::string_view, Class>& classesByName();
/// Makes the ClassInfo of a class, its metaclass and its superclasses.
void realize(Class cls);
void addMethods(Class cls, List<EmittedMethod>* methods);
void addMethod(Class cls, SEL name, IMP implementation, const char* types);
void addProtocols(Class cls, ProtocolList* protocols);
/// In the class or a superclass; null if there is none.
Method findMethod(Class cls, SEL name);
/// The object that stands for all records of that name.
Protocol* registerProtocol(ProtocolRecord* record);

inline bool isMeta(Class cls) { return cls->record->flags & ClassRecord::kIsMeta; }

/// As the C API returns lists.
template <class Range>
auto* copyList(const Range& items, unsigned int* count) {
  using Item = std::ranges::range_value_t<Range>;
  const size_t size = std::ranges::size(items);
  if (count) *count = size;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): most items are pointers
  auto* list = size == 0 ? nullptr : static_cast<Item*>(std::calloc(size + 1, sizeof(Item)));
  std::ranges::copy(items, list);
  return list;
}

}  // namespace smelt::objc
