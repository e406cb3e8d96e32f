#include "sanitizer/host/faults.hpp"

#include <ucontext.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "sanitizer/host/instructions.hpp"

namespace smelt::check {
namespace {

constexpr greg_t kTrapFlag = 0x100;
// Of a page fault's error code.
constexpr greg_t kWriteBit = 2, kFetchBit = 16;

FaultHandlers watcher;
struct sigaction programsFaults, programsTraps;
thread_local bool isStepping = false;
thread_local const siginfo_t* passedOn = nullptr;

void passOn(const struct sigaction& programs, int number, siginfo_t* info, void* context) {
  // A handler that came after ours may well hand the signal back, or raise it again.
  const bool hasComeBack = passedOn == info || (passedOn && info->si_code <= 0);
  if (hasComeBack || programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    if (number != SIGSEGV || info->si_code <= 0) std::raise(number);  // a real fault recurs by itself
    return;
  }
  if ((programs.sa_flags & SA_RESETHAND) != 0) std::signal(number, SIG_DFL);
  passedOn = info;
  (programs.sa_flags & SA_SIGINFO) != 0 ? programs.sa_sigaction(number, info, context) : programs.sa_handler(number);
  passedOn = nullptr;
}

void onFault(int number, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (info->si_code != SEGV_ACCERR || (registers[REG_ERR] & kFetchBit) != 0)
    return passOn(programsFaults, number, info, context);
  const int problem = errno;
  const Remedy remedy = watcher.onFault({.address = reinterpret_cast<uint64_t>(info->si_addr),
                                         .size = leastWidthOf(reinterpret_cast<const uint8_t*>(registers[REG_RIP])),
                                         .writes = (registers[REG_ERR] & kWriteBit) != 0,
                                         .instruction = static_cast<uintptr_t>(registers[REG_RIP])});
  errno = problem;
  if (remedy == Remedy::none) return passOn(programsFaults, number, info, context);
  if (remedy != Remedy::step) return;
  isStepping = true;
  registers[REG_EFL] |= kTrapFlag;
}

void onTrap(int number, siginfo_t* info, void* context) {
  if (!std::exchange(isStepping, false)) return passOn(programsTraps, number, info, context);
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  const int problem = errno;
  watcher.afterStep();
  errno = problem;
}

void install(int number, void (*handler)(int, siginfo_t*, void*), struct sigaction& programs) {
  struct sigaction present{};
  sigaction(number, nullptr, &present);
  if (present.sa_sigaction == handler) return;
  programs = present;
  // Not on an alternate stack, which would be too small to read debug information on.
  struct sigaction own{};
  own.sa_sigaction = handler;
  own.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  sigaction(number, &own, nullptr);
}

}  // namespace

void catchFaults(const FaultHandlers& handlers) {
  if (!watcher.onFault) watcher = handlers;
  install(SIGSEGV, onFault, programsFaults);
  install(SIGTRAP, onTrap, programsTraps);
}

}  // namespace smelt::check
