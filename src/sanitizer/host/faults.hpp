// Catches the host's accesses to pages that the sanitizer has closed. Other faults go to the program's own handlers.
#pragma once

#include <cstdint>

namespace smelt::check {

struct Fault {
  uint64_t address = 0;
  uint64_t size = 1;  // at least
  bool writes = false;
  uintptr_t instruction = 0;
};

enum class Remedy : uint8_t {
  none,   // the fault is the program's own
  retry,  // the page is open now
  step,   // it is open for this one instruction
};

struct FaultHandlers {
  Remedy (*onFault)(const Fault& fault);
  void (*afterStep)();
};

/// Call before each closing of pages, since the program may have put in handlers of its own.
void catchFaults(const FaultHandlers& handlers);

}  // namespace smelt::check
