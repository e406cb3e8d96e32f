#include "metal/lifetime.hpp"

#include "metal/object.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/host/mistakes.hpp"

namespace smelt::metal {
namespace {

constexpr const char* kOwnership =
    "the program owns only what it retains, and what alloc, new, copy and Create return; a pool releases the rest";

struct Marker final : Object {
  SMELT_CLASS(NSObject)
};
static_assert(sizeof(Marker) == sizeof(Object));

struct Freed {
  std::string name;
  check::HostStack stack;
};

// Never destroyed: objects may be released while the process exits.
struct Records {
  std::mutex mutex;
  std::unordered_map<const void*, Freed> freed;
};
Records& records() {
  static auto* const instance = new Records;
  return *instance;
}

std::string nameOf(const Object& object) {
  const std::string label = object.labelText();
  return label.empty() ? object.className() : fmt::format("{} '{}'", object.className(), label);
}

/// The name by which the program knows it.
std::string presentCall() {
  constexpr std::string_view kInternal = "NS::detail::";
  const std::string call = check::HostStack::here().call();
  return call.empty() ? "a call" : call.starts_with(kInternal) ? call.substr(kInternal.size()) : call;
}

Freed recordOf(const void* object) {
  const std::lock_guard lock(records().mutex);
  return records().freed.at(object);
}

void report(const Freed& freed, std::string message, std::string hint) {
  check::reportCall(check::Kind::lifetime, "",
                    {.variable = freed.name.substr(0, freed.name.find(' ')),
                     .message = std::move(message),
                     .hint = std::move(hint),
                     .locations = {freed.stack.locate("it was freed")}});
}

}  // namespace

bool keepsFreedObjects() { return runtime::checkLevel() == Check::all; }

void markFreed(void* memory, std::string name) {
  check::HostStack stack = check::HostStack::here();
  const std::lock_guard lock(records().mutex);
  records().freed[memory] = {std::move(name), std::move(stack)};
  auto* marker = new (memory) Marker;
  marker->references.release();
  freedMark = *reinterpret_cast<const void* const*>(marker);
}

void reportFreed(const void* object, std::string call) {
  if (call.empty()) call = presentCall();
  const Freed freed = recordOf(object);
  report(freed, fmt::format("{} is given an object of class {} that has been freed", call, freed.name),
         fmt::format("retain an object that must outlive its pool, and release it once: {}", kOwnership));
}

std::string reportFreedBeforeCommit(const void* object) {
  const Freed freed = recordOf(object);
  std::string message = fmt::format(
      "an object of class {} has been freed, and this command buffer uses it and does not retain it", freed.name);
  report(freed, message, "release it in a completed handler, or after the wait");
  return message;
}

void reportOverRelease(Object& object, const char* call) {
  if (!keepsFreedObjects()) {
    object.references.isOverReleased = true;
    return;
  }
  check::reportCall(check::Kind::lifetime, "",
                    {.variable = object.className(),
                     .message = fmt::format("an object of class {} is released twice: {} gives up a reference that an "
                                            "autorelease pool or another object will release too",
                                            nameOf(object), call),
                     .hint = kOwnership});
}

void destroy(Object& object) {
  // A Mac would be using freed memory now. Until then it would have run on, as it does with a pool that never drains.
  if (object.references.isOverReleased) {
    printMessage("error", fmt::format("an object of class {} was released twice: {}. `smelt check` shows where",
                                      nameOf(object), kOwnership));
    std::abort();
  }
  if (object.references.isWatched) foreign.forget(&object);
  if (!keepsFreedObjects()) return delete &object;
  std::string name = nameOf(object);
  object.~Object();
  markFreed(&object, std::move(name));
}

}  // namespace smelt::metal
