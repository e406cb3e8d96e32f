// The C API for instance variables and properties.
#include <cstring>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/classes.hpp"

using namespace smelt::objc;

namespace {

template <class Item>
Item findByName(Class cls, std::vector<Item> ClassInfo::* list, const char* name) {
  const std::lock_guard lock(tablesMutex());
  for (; cls && name; cls = cls->superclass) {
    for (Item item : cls->info->*list)
      if (std::strcmp(item->name, name) == 0) return item;
  }
  return nullptr;
}

template <class Item>
Item* copyListOf(Class cls, std::vector<Item> ClassInfo::* list, unsigned int* count) {
  const std::lock_guard lock(tablesMutex());
  return copyList(cls ? cls->info->*list : std::vector<Item>(), count);
}

/// Each byte of a layout counts words to skip in its high half, and then words of the layout's kind in its low half.
bool layoutHas(const uint8_t* layout, size_t word) {
  for (size_t at = 0; layout && *layout; ++layout) {
    at += *layout >> 4;
    if (word < at) return false;
    at += *layout & 15;
    if (word < at) return true;
  }
  return false;
}

enum class Ownership : uint8_t { none, strong, weak };

Ownership ownershipOf(id object, Ivar variable) {
  const std::lock_guard lock(tablesMutex());
  for (Class cls = object->isa; cls; cls = cls->superclass) {
    const std::vector<Ivar>& own = cls->info->variables;
    if (std::ranges::count(own, variable) == 0) continue;
    const size_t word = *variable->offset / sizeof(id) - (*own.front()->offset + sizeof(id) - 1) / sizeof(id);
    if (layoutHas(cls->record->weakLayout, word)) return Ownership::weak;
    const bool usesArc = cls->record->flags & ClassRecord::kUsesArc;
    return usesArc && layoutHas(cls->record->strongLayout, word) ? Ownership::strong : Ownership::none;
  }
  return Ownership::none;
}

id* placeOf(id object, Ivar variable) {
  return reinterpret_cast<id*>(reinterpret_cast<char*>(object) + *variable->offset);
}

}  // namespace

Ivar class_getInstanceVariable(Class cls, const char* name) { return findByName(cls, &ClassInfo::variables, name); }
Ivar* class_copyIvarList(Class cls, unsigned int* count) { return copyListOf(cls, &ClassInfo::variables, count); }

BOOL class_addIvar(Class cls, const char* name, size_t size, uint8_t log2Alignment, const char* types) {
  constexpr uint8_t kMostAligned = 4;  // as malloc aligns the object
  const std::lock_guard lock(tablesMutex());
  if (!cls || !name || isMeta(cls) || cls->info->isRegistered || size > UINT32_MAX || log2Alignment > kMostAligned)
    return NO;
  ClassInfo& info = *cls->info;
  if (std::ranges::any_of(info.variables, [&](Ivar each) { return std::strcmp(each->name, name) == 0; })) return NO;
  const size_t alignment = size_t{1} << log2Alignment;
  const size_t offset = (info.instanceSize + alignment - 1) / alignment * alignment;
  info.variables.push_back(new objc_ivar{new ptrdiff_t(static_cast<ptrdiff_t>(offset)), strdup(name),
                                         strdup(types ? types : ""), log2Alignment, static_cast<uint32_t>(size)});
  info.instanceSize = offset + size;
  return YES;
}

const char* ivar_getName(Ivar variable) { return variable ? variable->name : nullptr; }
const char* ivar_getTypeEncoding(Ivar variable) { return variable ? variable->types : nullptr; }
ptrdiff_t ivar_getOffset(Ivar variable) { return variable ? *variable->offset : 0; }

id object_getIvar(id object, Ivar variable) {
  if (!object || !variable) return nullptr;
  id* place = placeOf(object, variable);
  return ownershipOf(object, variable) == Ownership::weak ? objc_loadWeak(place) : *place;
}

void object_setIvar(id object, Ivar variable, id value) {
  if (!object || !variable) return;
  id* place = placeOf(object, variable);
  switch (ownershipOf(object, variable)) {
    case Ownership::weak: objc_storeWeak(place, value); break;
    case Ownership::strong: objc_storeStrong(place, value); break;
    case Ownership::none: *place = value;
  }
}

objc_property_t class_getProperty(Class cls, const char* name) { return findByName(cls, &ClassInfo::properties, name); }

objc_property_t* class_copyPropertyList(Class cls, unsigned int* count) {
  return copyListOf(cls, &ClassInfo::properties, count);
}

const char* property_getName(objc_property_t property) { return property ? property->name : nullptr; }
const char* property_getAttributes(objc_property_t property) { return property ? property->attributes : nullptr; }

// Attributes are a list such as "Ti,N,V_count": a letter, and its value.
char* property_copyAttributeValue(objc_property_t property, const char* attribute) {
  for (const char* each = property_getAttributes(property); each && attribute; each = std::strchr(each, ',')) {
    each += *each == ',';
    if (*each != '\0' && *each == *attribute) return strndup(each + 1, std::strcspn(each + 1, ","));
  }
  return nullptr;
}
