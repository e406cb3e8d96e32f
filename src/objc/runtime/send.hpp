// What the assembly of send.cpp shares with messages.cpp.
#pragma once

#include <objc/runtime.h>

#include <atomic>

#define SMELT_CACHE_BUCKETS 8192

namespace smelt::objc {

/// Entries are only ever added, at the head of a bucket, so a send needs no lock.
struct CacheEntry {
  const void* key;
  SEL name;
  std::atomic<IMP> implementation;
  const CacheEntry* next;
  Class cls;
};

}  // namespace smelt::objc

#pragma GCC visibility push(hidden)
extern "C" {

extern std::atomic<smelt::objc::CacheEntry*> smelt_objc_cache[SMELT_CACHE_BUCKETS];

// Each gets the place where the first argument was saved, and leaves the method's receiver there. For the last two
// that argument is an objc_super.
IMP smelt_objc_lookUp(id* receiver, SEL name);
IMP smelt_objc_lookUpInClass(id* receiver, SEL name);
IMP smelt_objc_lookUpInSuperclass(id* receiver, SEL name);

/// A method that answers as nil does.
void smelt_objc_returnZero();
}
#pragma GCC visibility pop
