#include "metal/foundation/autorelease_pool.hpp"

#include <pthread.h>
#include <unistd.h>

#include "metal/object.hpp"
#include "sanitizer/host/mistakes.hpp"

namespace smelt::metal {
namespace {

struct PoolObject;
thread_local PoolObject* innermostPool = nullptr;

struct PoolObject final : Object {
  SMELT_CLASS(NSAutoreleasePool)

  ~PoolObject() override {
    if (!isOnThisThread()) {
      if (started) reportMisuse("an autorelease pool was released on a thread other than its own");
      return;
    }
    while (innermostPool != this) destroy(*innermostPool);
    // A dying object may autorelease others.
    while (!objects.empty()) {
      const void* object = objects.back();
      objects.pop_back();
      isImplicit ? releaseAtThreadsEnd(object) : releaseClaimed(object);
    }
    innermostPool = outer;
  }

  /// The program has no frames on the stack by now, so a report gives the call that the object came from.
  void releaseAtThreadsEnd(const void* object) {
    const auto origin = origins.extract(object);
    std::optional<check::DeferredCall> call;
    if (origin) call.emplace(origin.mapped(), "it was autoreleased on a thread with no pool, whose end releases it");
    NS::detail::release(object);
  }

  void add(const void* object) {
    if (isFreed(object)) return reportFreed(object, "autorelease");
    if (!isImplicit && !isForeign(object)) {
      auto& own = *static_cast<Object*>(const_cast<void*>(object));
      if (!own.references.hasUnclaimed()) return reportOverRelease(own, "autorelease");
      own.references.claim();
    }
    if (isImplicit && keepsFreedObjects() && gettid() != getpid()) origins[object] = check::HostStack::here();
    objects.push_back(object);
  }

  bool isOnThisThread() const {
    const PoolObject* pool = innermostPool;
    while (pool && pool != this) pool = pool->outer;
    return pool == this;
  }

  bool started = false;
  bool isImplicit = false;  // it may never drain, so a program can get away with releasing what it holds
  PoolObject* outer = nullptr;
  std::vector<const void*> objects;
  std::unordered_map<const void*, check::HostStack> origins;  // only for the sanitizer
};

/// A thread that has made no pool gets one that is drained when it ends. The main thread's is left alone at exit.
PoolObject& currentPool() {
  if (innermostPool) return *innermostPool;
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(&made, [](void* pool) { delete static_cast<PoolObject*>(pool); });
    return made;
  }();
  innermostPool = new PoolObject;
  innermostPool->started = innermostPool->isImplicit = true;
  pthread_setspecific(key, innermostPool);
  return *innermostPool;
}

}  // namespace

SMELT_HANDLE(NS::AutoreleasePool, PoolObject)

Ref<NS::AutoreleasePool> scopedPool() { return NS::TransferPtr(NS::AutoreleasePool::alloc()->init()); }

bool takeBackAutoreleased(const void* object) {
  std::vector<const void*>& objects = currentPool().objects;
  if (objects.empty() || objects.back() != object) return false;
  objects.pop_back();
  if (!currentPool().isImplicit) unclaim(object);
  return true;
}

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

void detail::autorelease(const void* object) {
  if (object) currentPool().add(object);
}

AutoreleasePool* AutoreleasePool::alloc() { return handle(new PoolObject); }

AutoreleasePool* AutoreleasePool::init() {
  if (auto* self = impl(this); self && !std::exchange(self->started, true))
    self->outer = std::exchange(innermostPool, self);
  return this;
}

void AutoreleasePool::addObject(Object* object) {
  if (impl(this) && object) impl(this)->add(object);
}

void AutoreleasePool::drain() { release(); }

}  // namespace NS
