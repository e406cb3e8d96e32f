#include "sanitizer/host/faults.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "sanitizer/host/instructions.hpp"

namespace smelt::check {
namespace {

constexpr greg_t kTrapFlag = 0x100;
// Of a page fault's error code.
constexpr greg_t kWriteBit = 2, kFetchBit = 16;
constexpr std::array kNeeded{SIGSEGV, SIGTRAP};

struct Caught {
  int number;
  struct sigaction programs{};
  bool isInstalled = false;
  /// The program's handler took the place of ours, and so may well hand the signal back, or raise it again.
  bool mayComeBack = false;
};

FaultHandlers watcher;
constinit std::array<Caught, 4> caught{{{SIGSEGV}, {SIGTRAP}, {SIGABRT}, {SIGFPE}}};
thread_local bool isStepping = false;
thread_local const siginfo_t* passedOn = nullptr;

Caught* caughtAs(int number) {
  auto* found = std::ranges::find(caught, number, &Caught::number);
  return found == caught.end() ? nullptr : found;
}

void passOn(int number, siginfo_t* info, void* context) {
  Caught& signal = *caughtAs(number);
  const struct sigaction programs = signal.programs;
  const bool isSent = info->si_code <= 0;
  if (programs.sa_handler == SIG_IGN && isSent) return;
  const bool hasComeBack = signal.mayComeBack && (passedOn == info || (passedOn && isSent));
  if (hasComeBack || programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    watcher.beforeCrash();
    if (number != SIGSEGV || isSent) std::raise(number);  // a real fault recurs by itself
    return;
  }
  if ((programs.sa_flags & SA_RESETHAND) != 0) signal.programs = {};
  passedOn = info;
  (programs.sa_flags & SA_SIGINFO) != 0 ? programs.sa_sigaction(number, info, context) : programs.sa_handler(number);
  passedOn = nullptr;
}

void onFault(int number, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (info->si_code != SEGV_ACCERR || (registers[REG_ERR] & kFetchBit) != 0) return passOn(number, info, context);
  const int problem = errno;
  const auto* instruction = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  const bool writes = (registers[REG_ERR] & kWriteBit) != 0;
  const Remedy remedy = watcher.onFault({.address = reinterpret_cast<uint64_t>(info->si_addr),
                                         .size = leastWidthOf(instruction),
                                         .overreach = writes ? 0 : overreachOf(instruction),
                                         .writes = writes,
                                         .isAtomic = isLocked(instruction),
                                         .instruction = static_cast<uintptr_t>(registers[REG_RIP])});
  errno = problem;
  if (remedy == Remedy::none) return passOn(number, info, context);
  if (remedy != Remedy::step) return;
  isStepping = true;
  registers[REG_EFL] |= kTrapFlag;
}

void onTrap(int number, siginfo_t* info, void* context) {
  if (!std::exchange(isStepping, false)) return passOn(number, info, context);
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  const int problem = errno;
  watcher.afterStep();
  errno = problem;
}

void install(Caught& signal) {
  const int number = signal.number;
  auto* const handler = number == SIGSEGV ? onFault : number == SIGTRAP ? onTrap : passOn;
  struct sigaction present{};
  sigaction(number, nullptr, &present);
  if (present.sa_sigaction == handler) return;
  signal.programs = present;
  signal.mayComeBack = std::exchange(signal.isInstalled, true);
  // Not on an alternate stack, which would be too small to read debug information on.
  struct sigaction own{};
  own.sa_sigaction = handler;
  own.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  sigaction(number, &own, nullptr);
}

}  // namespace

void catchFaults(const FaultHandlers& handlers) {
  if (!watcher.onFault) watcher = handlers;
  for (Caught& signal : caught) install(signal);
}

struct sigaction* programsActionFor(int number) {
  Caught* signal = caughtAs(number);
  return signal && signal->isInstalled ? &signal->programs : nullptr;
}

void spareFaults(sigset_t& blocked) {
  for (const int number : kNeeded) sigdelset(&blocked, number);
}

void unblockFaults() {
  sigset_t needed;
  sigemptyset(&needed);
  for (const int number : kNeeded) sigaddset(&needed, number);
  pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
}

}  // namespace smelt::check
