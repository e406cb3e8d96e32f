#include "objc/runtime/objects.hpp"

#include "metal/foundation/string.hpp"
#include "metal/foundation/text.hpp"
#include "objc/runtime/arc.hpp"
#include "objc/runtime/classes.hpp"
#include "objc/runtime/messages.hpp"

extern "C" objc_class literalClass asm("OBJC_CLASS_$_NSConstantString");

namespace smelt::objc {
namespace {

struct alignas(std::max_align_t) Header {
  metal::ReferenceCount count;
};

/// What Clang makes of @"text".
struct Literal {
  static constexpr int kIsUtf16 = 0x10;

  Class isa;
  int flags;
  const void* characters;
  size_t length;
};

metal::Object* stringOfLiteral(const void* object) {
  const auto& literal = *static_cast<const Literal*>(object);
  if (literal.isa != &literalClass) return nullptr;
  static std::mutex mutex;
  static auto& strings = *new std::unordered_map<const void*, metal::StringObject*>;
  const std::lock_guard lock(mutex);
  metal::StringObject*& string = strings[object];
  if (string) return string;
  string =
      new metal::StringObject(literal.flags & Literal::kIsUtf16
                                  ? metal::toUtf8({static_cast<const char16_t*>(literal.characters), literal.length})
                                  : std::string(static_cast<const char*>(literal.characters), literal.length));
  string->makeImmortal();
  return string;
}

id asObject(const void* object) { return static_cast<id>(const_cast<void*>(object)); }

std::string describe(const void* object) {
  const auto pool = metal::scopedPool();
  return metal::textOf(send<NS::String*>(object, SMELT_SELECTOR("description")));
}

void forget(id object) {
  releaseAssociations(object);
  clearWeakReferences(object);
}

void construct(Class cls, id object) {
  if (cls->superclass) construct(cls->superclass, object);
  if (IMP constructor = cls->info->construct) reinterpret_cast<id (*)(id, SEL)>(constructor)(object, nullptr);
}

}  // namespace

metal::ReferenceCount* countOf(id object) {
  if (isNative(object)) return &nativeAt(object).references;
  return object->isa->info->isStatic ? nullptr : &countBefore(object);
}

void* allocateCounted(size_t size) {
  void* memory = size < SIZE_MAX / 2 ? std::calloc(1, sizeof(Header) + std::max(size, sizeof(metal::Object))) : nullptr;
  if (!memory) die(fmt::format("out of memory for an object of {} bytes", size));
  Header* header = new (memory) Header;
  return header + 1;
}

metal::ReferenceCount& countBefore(const void* memory) {
  return (static_cast<Header*>(const_cast<void*>(memory)) - 1)->count;
}

void freeCounted(void* memory) { std::free(static_cast<Header*>(memory) - 1); }

void adoptSmeltObjects() {
  metal::foreign = {
      .classMark = static_cast<const void*>(_objc_empty_cache),
      .retain = [](const void* object) { objc_retain(asObject(object)); },
      .release = [](const void* object) { objc_release(asObject(object)); },
      .retainCount = [](const void* object) { return send<size_t>(object, SMELT_SELECTOR("retainCount")); },
      .copy = [](const void* object) { return send<void*>(object, SMELT_SELECTOR("copy")); },
      .hash = [](const void* object) { return send<size_t>(object, SMELT_SELECTOR("hash")); },
      .equals = [](const void* object,
                   const void* other) { return send<BOOL>(object, SMELT_SELECTOR("isEqual:"), other) != NO; },
      .describe = describe,
      .stringOfLiteral = stringOfLiteral,
      .forget = [](metal::Object* object) { forget(asObject(object)); },
  };
}

}  // namespace smelt::objc

using namespace smelt::objc;

id class_createInstance(Class cls, size_t extraBytes) {
  if (!cls) return nullptr;
  id object = static_cast<id>(allocateCounted(class_getInstanceSize(cls) + std::min(extraBytes, SIZE_MAX / 2)));
  object->isa = cls;
  construct(cls, object);
  return object;
}

id object_dispose(id object) {
  if (!object) return nullptr;
  if (isNative(object)) die(fmt::format("a {} can only be released, not deallocated", object_getClassName(object)));
  const char* name = object_getClassName(object);
  for (Class cls = object->isa; cls; cls = cls->superclass) {
    if (IMP destructor = cls->info->destruct) reinterpret_cast<void (*)(id, SEL)>(destructor)(object, nullptr);
  }
  if (countBefore(object).isWatched) forget(object);
  smelt::metal::keepsFreedObjects() ? smelt::metal::markFreed(object, name) : freeCounted(object);
  return nullptr;
}

Class object_setClass(id object, Class cls) {
  if (!object || !cls) return nullptr;
  if (isNative(object)) die(fmt::format("the class of a {} cannot be changed", object_getClassName(object)));
  return std::atomic_ref(object->isa).exchange(cls);
}

BOOL object_isClass(id object) { return class_isMetaClass(object_getClass(object)); }
const char* object_getClassName(id object) { return class_getName(object_getClass(object)); }

void* object_getIndexedIvars(id object) {
  if (!object) return nullptr;
  return reinterpret_cast<char*>(object) +
         (object_isClass(object) ? sizeof(objc_class) : class_getInstanceSize(object_getClass(object)));
}
