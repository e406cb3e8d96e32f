// Catches the host's accesses to pages that the sanitizer has closed. Other faults go to the program's own handlers.
#pragma once

#include <csignal>
#include <cstdint>

namespace smelt::check {

struct Fault {
  uint64_t address = 0;
  uint64_t size = 1;       // at least
  uint64_t overreach = 0;  // how far it may be from the bytes that the program asked for
  bool writes = false;
  bool isAtomic = false;  // an update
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
  void (*beforeCrash)();
};

/// Call before each closing of pages, since the program may have put in handlers of its own in some way that is not
/// wrapped.
void catchFaults(const FaultHandlers& handlers);

/// What the program takes to be a signal's action. Null for a signal that the sanitizer does not catch.
struct sigaction* programsActionFor(int number);

/// Takes out the signals that a thread needs to get past a closed page.
void spareFaults(sigset_t& blocked);
void unblockFaults();

}  // namespace smelt::check
