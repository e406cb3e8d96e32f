#include "runtime/schedule/caller.hpp"

namespace smelt::runtime {
namespace {

thread_local std::thread::id served = std::this_thread::get_id();

}  // namespace

std::thread::id caller() { return served; }
void serveCaller(std::thread::id thread) { served = thread; }

}  // namespace smelt::runtime
