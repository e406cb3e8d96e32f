// An Objective-C exception is a C++ exception whose type_info matches by class, so the program's C++ runtime does the
// unwinding and the two kinds mix freely. libc++abi has its matching function in the same slot as libstdc++.
#include <cxxabi.h>
#include <objc/objc-exception.h>
#include <unwind.h>

#include <mutex>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/messages.hpp"
#include "objc/runtime/objects.hpp"

/// Clang emits one of these for each class that a @catch names, and points it at this vtable.
struct SmeltExceptionType : std::type_info {
  SmeltExceptionType() : type_info("id") {}
  bool __do_catch(const type_info* thrown, void** exception, unsigned) const override;

  Class cls = nullptr;  // null catches any object
};
asm(".globl objc_ehtype_vtable\n.set objc_ehtype_vtable, _ZTV18SmeltExceptionType");

[[gnu::init_priority(101), clang::no_destroy]] SmeltExceptionType OBJC_EHTYPE_id;

bool SmeltExceptionType::__do_catch(const type_info* thrown, void** exception, unsigned) const {
  if (thrown != &OBJC_EHTYPE_id) return false;
  id object = *static_cast<id*>(*exception);
  Class each = object_getClass(object);
  while (cls && each && each != cls) each = class_getSuperclass(each);
  if (cls && !each) return false;
  *exception = object;
  return true;
}

using namespace smelt::objc;

namespace {

std::atomic<objc_uncaught_exception_handler> uncaughtHandler = nullptr;
std::terminate_handler earlierTerminate = nullptr;
/// Those of this thread that are in flight or being handled, oldest first.
thread_local std::vector<id> liveExceptions;

void onTerminate() {
  if (abi::__cxa_current_exception_type() != &OBJC_EHTYPE_id || liveExceptions.empty()) return earlierTerminate();
  id exception = liveExceptions.back();
  if (const auto handler = uncaughtHandler.load()) handler(exception);
  const auto describe = [](id object) { return smelt::metal::describe(reinterpret_cast<NS::Object*>(object)); };
  const bool hasName = send<BOOL>(exception, SMELT_SELECTOR("isKindOfClass:"), objc_getClass("NSException"));
  die(fmt::format("uncaught exception {}: {}",
                  hasName ? describe(send(exception, SMELT_SELECTOR("name"))) : object_getClassName(exception),
                  describe(exception)));
}

void destroy(void* exception) {
  id object = *static_cast<id*>(exception);
  if (const auto live = std::ranges::find(liveExceptions, object); live != liveExceptions.end())
    liveExceptions.erase(live);
  objc_release(object);
}

}  // namespace

extern "C" {

_Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, uint64_t, _Unwind_Exception*, _Unwind_Context*);

_Unwind_Reason_Code __objc_personality_v0(int version, _Unwind_Action actions, uint64_t kind,
                                          _Unwind_Exception* exception, _Unwind_Context* context) {
  return __gxx_personality_v0(version, actions, kind, exception, context);
}

void objc_exception_throw(id exception) {
  static std::once_flag installed;
  std::call_once(installed, [] { earlierTerminate = std::set_terminate(onTerminate); });
  liveExceptions.push_back(exception);
  void* thrown = abi::__cxa_allocate_exception(sizeof(id));
  *static_cast<id*>(thrown) = objc_retain(exception);
  abi::__cxa_throw(thrown, &OBJC_EHTYPE_id, destroy);
}

void objc_exception_rethrow() { abi::__cxa_rethrow(); }
void* objc_begin_catch(void* exception) { return abi::__cxa_begin_catch(exception); }
void objc_end_catch() { abi::__cxa_end_catch(); }
void objc_terminate() { std::terminate(); }

objc_uncaught_exception_handler objc_setUncaughtExceptionHandler(objc_uncaught_exception_handler handler) {
  return uncaughtHandler.exchange(handler);
}
}
