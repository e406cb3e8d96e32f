#include <dlfcn.h>

#include <cstring>
#include <set>

#include "objc/runtime/classes.hpp"
#include "objc/runtime/messages.hpp"
#include "objc/runtime/objects.hpp"

namespace smelt::objc {
namespace {

template <class Item>
std::span<Item> itemsOf(SmeltObjcSection section) {
  return {static_cast<Item*>(section.begin), static_cast<Item*>(section.end)};
}

/// The tables point into the image, so dlclose must leave it, as it does on a Mac.
void pin(const void* address) {
  Dl_info image{};
  if (dladdr(address, &image)) dlopen(image.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void addClass(Class cls) {
  realize(cls);
  cls->info->isRegistered = true;
  if (!classesByName().emplace(cls->record->name, cls).second)
    printMessage("warning", fmt::format("two images implement the class {}; the first is found", cls->record->name));
}

void addCategory(const CategoryRecord& category) {
  if (!category.cls) return;  // a weak reference to an absent class
  realize(category.cls);
  addMethods(category.cls, category.instanceMethods);
  addMethods(category.cls->isa, category.classMethods);
  addProtocols(category.cls, category.protocols);
  for (objc_property& property : objc::itemsOf(category.properties))
    category.cls->info->properties.push_back(&property);
}

/// A class and each of its categories has its own +load, which is not sent as a message.
void callLoad(Class cls, List<EmittedMethod>* classMethods) {
  for (const EmittedMethod& method : objc::itemsOf(classMethods)) {
    if (std::strcmp(method.name, "load") != 0) continue;
    const auto pool = metal::scopedPool();
    reinterpret_cast<void (*)(Class, SEL)>(method.implementation)(cls, SMELT_SELECTOR("load"));
  }
}

void loadAfterSuperclasses(Class cls, std::set<Class>& waiting) {
  if (!cls) return;
  loadAfterSuperclasses(cls->superclass, waiting);
  if (waiting.erase(cls) != 0) callLoad(cls, cls->isa->record->methods);
}

}  // namespace
}  // namespace smelt::objc

void smelt_objc_loadImage(const SmeltObjcImage* image) {
  using namespace smelt::objc;
  static std::once_flag started;
  std::call_once(started, adoptSmeltObjects);
  pin(__builtin_return_address(0));

  for (const char*& name : itemsOf<const char*>(image->selectors)) name = sel_getName(sel_registerName(name));
  {
    const std::lock_guard lock(tablesMutex());
    for (ProtocolRecord* record : itemsOf<ProtocolRecord*>(image->protocols)) registerProtocol(record);
    for (Protocol*& protocol : itemsOf<Protocol*>(image->protocolReferences))
      protocol = registerProtocol(reinterpret_cast<ProtocolRecord*>(protocol));
    for (Class cls : itemsOf<Class>(image->classes)) addClass(cls);
    for (const CategoryRecord* category : itemsOf<CategoryRecord*>(image->categories)) addCategory(*category);
  }

  const auto withLoad = itemsOf<Class>(image->classesWithLoad);
  std::set<Class> waiting(withLoad.begin(), withLoad.end());
  for (Class cls : withLoad) loadAfterSuperclasses(cls, waiting);
  for (const CategoryRecord* category : itemsOf<CategoryRecord*>(image->categoriesWithLoad))
    callLoad(category->cls, category->classMethods);
}
