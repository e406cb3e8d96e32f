#include "devices/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "support/error.hpp"

namespace smelt::backend {
namespace {

std::atomic<uint64_t> holds = 0;
bool isChild = false;  // set while the child has one thread

[[gnu::constructor]] void watchForks() {
  pthread_atfork(nullptr, nullptr, [] { isChild = isChild || holds != 0; });
}

}  // namespace

Unforkable::~Unforkable() { --holds; }

void Unforkable::forGood() { ++holds; }

bool isForkedChild() { return isChild; }

void refuseForkedChild() {
  if (!isChild) return;
  fail(ErrorKind::device,
       "this process was forked from one that had used a device, and cannot use Smelt: fork before the first use, or "
       "start the child with exec, as multiprocessing's 'spawn' and 'forkserver' methods do");
}

void skipExitHandlersInChild() {
  on_exit(
      [](int status, void*) {
        if (!isChild) return;
        std::cout.flush();
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
}

}  // namespace smelt::backend
