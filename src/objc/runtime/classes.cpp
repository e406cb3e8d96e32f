#include "objc/runtime/classes.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "objc/runtime/messages.hpp"

const void* const _objc_empty_cache[2] = {};

namespace smelt::objc {
namespace {

constexpr std::string_view kStaticClasses[] = {"Protocol", "NSConstantString", "__NSStackBlock__", "__NSGlobalBlock__"};

/// Clang laid the variables out after those that it could see of the superclass, which may have more.
void layOutVariables(Class cls) {
  constexpr size_t kAlignment = 16;
  const ClassRecord& record = *cls->record;
  const size_t inherited = cls->superclass ? cls->superclass->info->instanceSize : 0;
  const size_t overlap = inherited - std::min<size_t>(inherited, record.instanceStart);
  const size_t slide = (overlap + kAlignment - 1) / kAlignment * kAlignment;
  for (objc_ivar& variable : itemsOf(record.variables)) {
    if (!variable.offset) continue;  // an unnamed bit-field
    // An offset is in read-only memory when Clang knew the whole layout.
    if (slide != 0) *variable.offset += static_cast<ptrdiff_t>(slide);
    cls->info->variables.push_back(&variable);
  }
  cls->info->instanceSize = record.instanceSize + slide;
}

}  // namespace

std::mutex& tablesMutex() {
  static auto& mutex = *new std::mutex;
  return mutex;
}

std::map<std::string_view, Class>& classesByName() {
  static auto& classes = *new std::map<std::string_view, Class>;
  return classes;
}

void realize(Class cls) {
  if (!cls || cls->info) return;
  realize(cls->superclass);
  for (Class each : {cls, cls->isa}) {
    each->info = new ClassInfo{.instanceClass = cls};
    addMethods(each, each->record->methods);
    for (objc_property& property : itemsOf(each->record->properties)) each->info->properties.push_back(&property);
  }
  cls->isa->info->isStatic = true;
  cls->info->isStatic = std::ranges::count(kStaticClasses, cls->record->name) != 0;
  addProtocols(cls, cls->record->protocols);
  layOutVariables(cls);
}

void addMethods(Class cls, List<EmittedMethod>* methods) {
  for (const EmittedMethod& method : itemsOf(methods))
    addMethod(cls, sel_registerName(method.name), method.implementation, method.types);
}

void addMethod(Class cls, SEL name, IMP implementation, const char* types) {
  cls->info->methods[name] = new objc_method{name, types, implementation};
  if (name == SMELT_SELECTOR(".cxx_construct")) cls->info->construct = implementation;
  if (name == SMELT_SELECTOR(".cxx_destruct")) cls->info->destruct = implementation;
  refreshCache(name);
}

void addProtocols(Class cls, ProtocolList* protocols) {
  for (ProtocolRecord* record : itemsOf(protocols)) cls->info->protocols.push_back(registerProtocol(record));
}

Method findMethod(Class cls, SEL name) {
  for (; cls; cls = cls->superclass) {
    if (const auto found = cls->info->methods.find(name); found != cls->info->methods.end()) return found->second;
  }
  return nullptr;
}

}  // namespace smelt::objc

using namespace smelt::objc;

Class objc_lookUpClass(const char* name) {
  const std::lock_guard lock(tablesMutex());
  const auto found = classesByName().find(name ? name : "");
  return found != classesByName().end() && found->second->info->isRegistered ? found->second : nullptr;
}

Class objc_getClass(const char* name) { return objc_lookUpClass(name); }

Class objc_getMetaClass(const char* name) {
  Class cls = objc_lookUpClass(name);
  return cls ? cls->isa : nullptr;
}

Class objc_getRequiredClass(const char* name) {
  Class cls = objc_lookUpClass(name);
  if (!cls) die(fmt::format("there is no class named {}", name ? name : ""));
  return cls;
}

Class* objc_copyClassList(unsigned int* count) {
  const std::lock_guard lock(tablesMutex());
  std::vector<Class> registered;
  for (const auto& [name, cls] : classesByName())
    if (cls->info->isRegistered) registered.push_back(cls);
  return copyList(registered, count);
}

int objc_getClassList(Class* classes, int room) {
  unsigned int count = 0;
  Class* all = objc_copyClassList(&count);
  if (classes) std::copy_n(all, std::clamp<int>(room, 0, static_cast<int>(count)), classes);
  std::free(static_cast<void*>(all));
  return static_cast<int>(count);
}

Class objc_allocateClassPair(Class superclass, const char* name, size_t extraBytes) {
  const std::lock_guard lock(tablesMutex());
  if (!name || classesByName().contains(name)) return nullptr;
  name = strdup(name);
  const auto make = [&](uint32_t flags, uint32_t size) {
    return new (std::calloc(1, sizeof(objc_class) + extraBytes)) objc_class{
        .mark = static_cast<const void*>(_objc_empty_cache),
        .record = new ClassRecord{.flags = flags, .instanceStart = size, .instanceSize = size, .name = name}};
  };
  Class cls = make(0, superclass ? superclass->info->instanceSize : sizeof(objc_object));
  Class meta = make(ClassRecord::kIsMeta, sizeof(objc_class));
  cls->isa = meta;
  cls->superclass = superclass;
  meta->isa = superclass ? superclass->isa->isa : meta;
  meta->superclass = superclass ? superclass->isa : cls;
  realize(cls);
  return classesByName()[name] = cls;
}

void objc_registerClassPair(Class cls) {
  const std::lock_guard lock(tablesMutex());
  if (cls) cls->info->isRegistered = true;
}

void objc_disposeClassPair(Class cls) {
  const std::lock_guard lock(tablesMutex());
  if (cls) classesByName().erase(cls->record->name);
}

const char* class_getName(Class cls) { return cls ? cls->record->name : "nil"; }
Class class_getSuperclass(Class cls) { return cls ? cls->superclass : nullptr; }
BOOL class_isMetaClass(Class cls) { return cls && isMeta(cls); }
size_t class_getInstanceSize(Class cls) { return cls ? (cls->info->instanceSize + 7) / 8 * 8 : 0; }
