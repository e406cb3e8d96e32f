// Associated objects. Values are released outside the lock, since their ends may come back here.
#include <mutex>
#include <unordered_map>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/objects.hpp"

namespace smelt::objc {
namespace {

struct Association {
  id value = nullptr;
  metal::Ref<NS::Object> owned;  // null if it was only assigned
  bool isAtomic = false;
};
using Associations = std::unordered_map<const void*, Association>;

/// Recursive, because a value's own -retain runs under it.
std::recursive_mutex mutex;

std::unordered_map<id, Associations>& associationsByObject() {
  static auto& associations = *new std::unordered_map<id, Associations>;
  return associations;
}

bool removeAll(id object) {
  std::unique_lock lock(mutex);
  const auto removed = associationsByObject().extract(object);
  lock.unlock();
  return !removed.empty();
}

}  // namespace

void releaseAssociations(id object) {
  while (removeAll(object)) {
  }
}

}  // namespace smelt::objc

using namespace smelt::objc;

void objc_setAssociatedObject(id object, const void* key, id value, objc_AssociationPolicy policy) {
  if (!object) return;
  const auto* given = reinterpret_cast<NS::Object*>(value);
  Association association{.value = value, .isAtomic = policy > OBJC_ASSOCIATION_COPY_NONATOMIC};
  if (policy != OBJC_ASSOCIATION_ASSIGN) {
    const bool copies = policy == OBJC_ASSOCIATION_COPY || policy == OBJC_ASSOCIATION_COPY_NONATOMIC;
    association.owned =
        copies ? NS::TransferPtr(static_cast<NS::Object*>(NS::detail::copy(given))) : smelt::metal::retained(given);
    association.value = reinterpret_cast<id>(association.owned.get());
  }
  if (smelt::metal::ReferenceCount* count = countOf(object)) count->isWatched = true;
  const std::lock_guard lock(mutex);
  Associations& associations = associationsByObject()[object];
  std::swap(associations[key], association);
  if (!value) associations.erase(key);
}

id objc_getAssociatedObject(id object, const void* key) {
  const std::lock_guard lock(mutex);
  const auto associations = associationsByObject().find(object);
  if (associations == associationsByObject().end()) return nullptr;
  const auto found = associations->second.find(key);
  if (found == associations->second.end()) return nullptr;
  return found->second.isAtomic ? objc_autorelease(objc_retain(found->second.value)) : found->second.value;
}

void objc_removeAssociatedObjects(id object) { removeAll(object); }
