#pragma once

#include <thread>

namespace smelt::runtime {

/// The thread whose call this one is serving: the one that committed a queue's current work, or else itself. A
/// language binding gives it the messages.
std::thread::id caller();
/// For a queue's thread.
void serveCaller(std::thread::id thread);

}  // namespace smelt::runtime
