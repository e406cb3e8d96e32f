// The records that Clang emits for -fobjc-runtime=macosx, and that this runtime completes in place.
#pragma once

#include <objc/runtime.h>

#include <span>

namespace smelt::objc {

struct ClassInfo;

template <class Item>
struct List {
  uint32_t itemSize;
  uint32_t count;
};

/// The items follow the list, which may be null.
template <class Item>
std::span<Item> itemsOf(List<Item>* list) {
  return list ? std::span(reinterpret_cast<Item*>(list + 1), list->count) : std::span<Item>();
}

struct EmittedMethod {
  const char* name;
  const char* types;
  IMP implementation;
};

struct ProtocolRecord;
struct ProtocolList {
  size_t count;
};

inline std::span<ProtocolRecord*> itemsOf(ProtocolList* list) {
  return list ? std::span(reinterpret_cast<ProtocolRecord**>(list + 1), list->count) : std::span<ProtocolRecord*>();
}

/// Each image has its own copy.
struct ProtocolRecord {
  Class isa;
  const char* name;
  ProtocolList* adopted;
  List<EmittedMethod>* methods[2][2];  // by whether they are optional, then by whether they are the class's
};

struct ClassRecord {
  static constexpr uint32_t kIsMeta = 1;
  static constexpr uint32_t kUsesArc = 0x80;

  uint32_t flags;
  uint32_t instanceStart;
  uint32_t instanceSize;
  const uint8_t* strongLayout;
  const char* name;
  List<EmittedMethod>* methods;
  ProtocolList* protocols;
  List<objc_ivar>* variables;
  const uint8_t* weakLayout;
  List<objc_property>* properties;
};

struct CategoryRecord {
  const char* name;
  Class cls;
  List<EmittedMethod>* instanceMethods;
  List<EmittedMethod>* classMethods;
  ProtocolList* protocols;
  List<objc_property>* properties;
};

}  // namespace smelt::objc

struct objc_class {
  Class isa;
  Class superclass;
  const void* mark;              // always _objc_empty_cache
  smelt::objc::ClassInfo* info;  // null until the class is loaded
  smelt::objc::ClassRecord* record;
};

struct objc_ivar {
  ptrdiff_t* offset;
  const char* name;
  const char* types;
  uint32_t log2Alignment;
  uint32_t size;
};

struct objc_property {
  const char* name;
  const char* attributes;
};

extern "C" const void* const _objc_empty_cache[2];
