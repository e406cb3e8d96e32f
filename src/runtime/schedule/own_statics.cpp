// LLVM makes static objects during a compile, and exit() destroys the newest first, from whichever thread it is called.
// So the linker sends the library's own registrations here, and each destructor waits for Smelt's threads.
#include <memory>

#include "runtime/schedule/exit_pause.hpp"

namespace {

struct Destructor {
  void (*function)(void*);
  void* object;
};

void destroyInPause(void* registered) {
  const std::unique_ptr<Destructor> destructor(static_cast<Destructor*>(registered));
  smelt::runtime::beginExit();
  destructor->function(destructor->object);
}

}  // namespace

// Weak, since a program that is built from these sources need not wrap it.
extern "C" [[gnu::weak]] int realAtExit(void (*)(void*), void*, void*) __asm__("__real___cxa_atexit");
extern "C" int wrappedAtExit(void (*)(void*), void*, void*) __asm__("__wrap___cxa_atexit");

int wrappedAtExit(void (*function)(void*), void* object, void* library) {
  return realAtExit(destroyInPause, new Destructor{function, object}, library);
}
