// Finding a message's method. One cache serves all classes, and its key is the receiver's first word. For Smelt's own
// objects that word is a vtable's address, which is how one pointer can be both an id<MTLBuffer> and an MTL::Buffer*.
#include "objc/runtime/messages.hpp"

#include <condition_variable>

#include "objc/runtime/classes.hpp"
#include "objc/runtime/objects.hpp"
#include "objc/runtime/send.hpp"

constinit std::atomic<smelt::objc::CacheEntry*> smelt_objc_cache[SMELT_CACHE_BUCKETS] = {};

namespace smelt::objc {
namespace {

using Stage = ClassInfo::Stage;

std::atomic<CacheEntry*>& bucketOf(const void* key, SEL name) {
  const uintptr_t mixed = reinterpret_cast<uintptr_t>(key) ^ reinterpret_cast<uintptr_t>(name);
  return smelt_objc_cache[mixed / sizeof(CacheEntry*) % SMELT_CACHE_BUCKETS];
}

const CacheEntry* findEntry(const void* key, SEL name) {
  const CacheEntry* entry = bucketOf(key, name).load(std::memory_order_acquire);
  while (entry && (entry->key != key || entry->name != name)) entry = entry->next;
  return entry;
}

std::unordered_map<SEL, std::vector<CacheEntry*>>& entriesByName() {
  static auto& entries = *new std::unordered_map<SEL, std::vector<CacheEntry*>>;
  return entries;
}

/// Needs the tables' lock.
void addEntry(const void* key, SEL name, Class cls, IMP implementation) {
  if (findEntry(key, name)) return;
  std::atomic<CacheEntry*>& bucket = bucketOf(key, name);
  auto* entry = new CacheEntry{key, name, implementation, bucket.load(), cls};
  entriesByName()[name].push_back(entry);
  bucket.store(entry, std::memory_order_release);
}

/// Runs +initialize once, or waits for the thread that does. False while this thread is still inside one.
bool initialize(Class cls) {
  if (!cls) return true;
  const bool isSuperclassReady = initialize(cls->superclass);
  ClassInfo& info = *cls->info;
  if (info.stage == Stage::initialized) return isSuperclassReady;

  static auto& finished = *new std::condition_variable;
  std::unique_lock lock(tablesMutex());
  if (info.stage != Stage::loaded) {
    if (info.stage == Stage::initializing && info.initializer == std::this_thread::get_id()) return false;
    finished.wait(lock, [&] { return info.stage == Stage::initialized; });
    return isSuperclassReady;
  }
  info.stage = Stage::initializing;
  info.initializer = std::this_thread::get_id();
  Method method = findMethod(cls->isa, SMELT_SELECTOR("initialize"));
  const IMP implementation = method ? method->implementation : nullptr;
  lock.unlock();

  const std::shared_ptr<void> finish(nullptr, [&](void*) {  // after an exception too
    const std::lock_guard finishing(tablesMutex());
    info.stage = Stage::initialized;
    finished.notify_all();
  });
  if (implementation) reinterpret_cast<void (*)(Class, SEL)>(implementation)(cls, method->name);
  return isSuperclassReady;
}

IMP findAndCache(const void* key, Class cls, SEL name) {
  if (const CacheEntry* entry = findEntry(key, name)) return entry->implementation;
  // An entry lets every thread past the wait for +initialize.
  const bool mayCache = initialize(cls->info->instanceClass);
  const std::lock_guard lock(tablesMutex());
  Method method = findMethod(cls, name);
  if (method && mayCache) addEntry(key, name, cls, method->implementation);
  return method ? method->implementation : nullptr;
}

IMP findOrResolve(const void* key, Class cls, SEL name) {
  if (IMP known = findAndCache(key, cls, name)) return known;
  Class asked = cls->info->instanceClass;
  SEL question = isMeta(cls) ? SMELT_SELECTOR("resolveClassMethod:") : SMELT_SELECTOR("resolveInstanceMethod:");
  const bool isAdded = findAndCache(asked->isa, asked->isa, question) && send<BOOL>(asked, question, name);
  return isAdded ? findAndCache(key, cls, name) : nullptr;
}

void notRecognized(id receiver, SEL name) {
  Class cls = object_getClass(receiver);
  if (findImplementation(cls, SMELT_SELECTOR("doesNotRecognizeSelector:")))
    send<void>(receiver, SMELT_SELECTOR("doesNotRecognizeSelector:"), name);
  die(fmt::format("{}[{} {}]: unrecognized selector", isMeta(cls) ? '+' : '-', class_getName(cls), sel_getName(name)));
}

/// For a message that has no method: changes `receiver` to the object that it names instead, or throws.
IMP forward(id& receiver, SEL name) {
  constexpr int kMostHops = 1000;
  SEL question = SMELT_SELECTOR("forwardingTargetForSelector:");
  for (int hop = 0; hop < kMostHops; ++hop) {
    id target = findImplementation(object_getClass(receiver), question) ? send(receiver, question, name) : nullptr;
    if (!target || target == receiver) break;
    receiver = target;
    if (IMP implementation = findImplementation(object_getClass(target), name)) return implementation;
  }
  notRecognized(receiver, name);
  return nullptr;
}

}  // namespace

IMP findImplementation(Class cls, SEL name) { return cls && name ? findOrResolve(cls, cls, name) : nullptr; }

void refreshCache(SEL name) {
  const auto found = entriesByName().find(name);
  if (found == entriesByName().end()) return;
  for (CacheEntry* entry : found->second) entry->implementation = findMethod(entry->cls, name)->implementation;
}

void die(std::string_view message) {
  metal::reportMisuse(std::string(message));
  std::abort();
}

}  // namespace smelt::objc

using namespace smelt::objc;

Class object_getClass(id object) {
  if (!object || smelt::metal::isForeign(object)) return object ? object->isa : nullptr;
  SEL name = SMELT_SELECTOR(".class");
  if (const CacheEntry* entry = findEntry(object->isa, name)) return entry->cls;
  Class cls = objc_getRequiredClass(nativeAt(object).className());
  const std::lock_guard lock(tablesMutex());
  addEntry(object->isa, name, cls, nullptr);
  return cls;
}

IMP class_getMethodImplementation(Class cls, SEL name) {
  if (!cls || !name) return nullptr;
  const IMP implementation = findImplementation(cls, name);
  return implementation ? implementation : reinterpret_cast<IMP>(notRecognized);
}

IMP smelt_objc_lookUp(id* receiver, SEL name) {
  if (!name) die(fmt::format("a null selector was sent to a {}", object_getClassName(*receiver)));
  // No method is ever cached for a freed object, so each message to one comes here, and gets nil's answer.
  if (smelt::metal::isFreed(*receiver)) {
    smelt::metal::reportFreed(std::exchange(*receiver, nullptr), fmt::format("the message {}", sel_getName(name)));
    return reinterpret_cast<IMP>(smelt_objc_returnZero);
  }
  const IMP implementation = findOrResolve((*receiver)->isa, object_getClass(*receiver), name);
  return implementation ? implementation : forward(*receiver, name);
}

IMP smelt_objc_lookUpInClass(id* receiver, SEL name) {
  const objc_super target = *reinterpret_cast<objc_super*>(*receiver);
  *receiver = target.receiver;
  const IMP implementation = findImplementation(target.super_class, name);
  return implementation ? implementation : forward(*receiver, name);
}

IMP smelt_objc_lookUpInSuperclass(id* receiver, SEL name) {
  objc_super target = *reinterpret_cast<objc_super*>(*receiver);
  target.super_class = target.super_class->superclass;
  *receiver = reinterpret_cast<id>(&target);
  return smelt_objc_lookUpInClass(receiver, name);
}
