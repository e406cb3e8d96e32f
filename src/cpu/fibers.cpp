#include "cpu/fibers.hpp"

#include <sys/mman.h>

#include "backend/launch.hpp"
#include "support/error.hpp"

// Saves the callee-saved registers on this stack and resumes another. `argument` stays in rdi for a new fiber.
extern "C" void smelt_switch_stack(void* argument, void** save, void* resume);
asm(R"(
  .pushsection .text
  .p2align 4
  .hidden smelt_switch_stack
  .globl smelt_switch_stack
smelt_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rsi)
  mov %rdx, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

// Sanitizers keep a record of calls that switching stacks would confuse.
#define SMELT_ON_FIBER [[clang::disable_sanitizer_instrumentation]]

namespace smelt::cpu {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kThreadgroupRoom = 2 * backend::kMaxThreadgroupMemory;
constexpr size_t kSavedRegisters = 6;
// Stacks that all started at one offset in a page would compete for the same cache sets.
constexpr size_t kStagger = 7 * 64;

}  // namespace

Fibers::~Fibers() {
  if (memory_) munmap(memory_, kThreadgroupRoom + kMostFibers * slotBytes_);
}

void Fibers::reserve(uint64_t stackBytes) {
  const size_t needed = (stackBytes + kMostFibers * kStagger) / kPage * kPage + 2 * kPage;
  if (needed <= slotBytes_) return;
  const size_t slot = std::max(2 * needed, size_t{2} << 20) + kPage;
  void* memory = mmap(nullptr, kThreadgroupRoom + kMostFibers * slot, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    fail(ErrorKind::outOfMemory, "cannot reserve {} bytes for a kernel's stacks", kMostFibers * slot);
  if (memory_) munmap(memory_, kThreadgroupRoom + kMostFibers * slotBytes_);
  memory_ = static_cast<std::byte*>(memory);
  slotBytes_ = slot;
}

SMELT_ON_FIBER void Fibers::linkRing() {
  Fiber* first = fibers_.data();
  Fiber* last = first + work_.simdgroups - 1;
  for (Fiber* fiber = first; fiber <= last; ++fiber) {
    fiber->next = fiber == last ? first : fiber + 1;
    fiber->previous = fiber == first ? last : fiber - 1;
  }
}

SMELT_ON_FIBER void Fibers::switchTo(Fiber& next) {
  Fiber* previous = current_;
  current_ = &next;
  if (previous != &next) smelt_switch_stack(this, &previous->stack, next.stack);
}

SMELT_ON_FIBER void Fibers::run(const Run& work) {
  reserve(work.stackBytes);
  work_ = work;
  x_ = work.firstX;
  for (size_t i = 0; i < (work.hasBarriers ? work.simdgroups : 1); ++i) {
    auto** top = reinterpret_cast<void**>(memory_ + kThreadgroupRoom + (i + 1) * slotBytes_ - i * kStagger);
    top[-1] = nullptr;  // where start() would return to
    top[-2] = reinterpret_cast<void*>(&start);
    fibers_[i].stack = static_cast<void*>(top - 2 - kSavedRegisters);
  }
  linkRing();
  current_ = &caller_;
  switchTo(fibers_[0]);
}

SMELT_ON_FIBER void Fibers::start(Fibers& fibers) {
  if (fibers.work_.hasBarriers)
    fibers.runWithBarriers();
  else
    fibers.runWithoutBarriers();
  fibers.switchTo(fibers.caller_);  // the other fibers are simply dropped
  __builtin_unreachable();
}

SMELT_ON_FIBER void Fibers::runWithBarriers() {
  Fiber& self = *current_;
  const auto simdgroup = static_cast<uint32_t>(&self - fibers_.data());
  while (true) {
    work_.kernel(work_.arguments, this, memory_, x_, x_ + 1, work_.y, work_.z, simdgroup, simdgroup + 1);
    if (self.next != &self) {
      self.previous->next = self.next;
      self.next->previous = self.previous;
      switchTo(*self.next);
    } else if (++x_ < work_.endX) {
      linkRing();
      switchTo(fibers_[0]);
    } else {
      return;
    }
  }
}

SMELT_ON_FIBER void Fibers::runWithoutBarriers() {
  const uint32_t step = work_.rowSimdgroups != 0 ? work_.rowSimdgroups : work_.simdgroups;
  for (uint32_t first = 0; first < work_.simdgroups; first += step) {
    const uint32_t end = first + step < work_.simdgroups ? first + step : work_.simdgroups;
    work_.kernel(work_.arguments, this, memory_, work_.firstX, work_.endX, work_.y, work_.z, first, end);
  }
}

SMELT_ON_FIBER void Fibers::barrier() { switchTo(*current_->next); }

SMELT_ON_FIBER void smelt_barrier(Fibers& fibers) { fibers.barrier(); }

}  // namespace smelt::cpu
