// The threads that run the queues' work. They start when needed, and end after a few idle seconds.
#pragma once

#include <Foundation/Dispatch.h>

#include <chrono>
#include <functional>

namespace smelt::dispatch {

using Job = std::function<void()>;
using Clock = std::chrono::steady_clock;

/// Jobs may block, so each gets a thread, up to a limit. A serial queue's may exceed it: jobs that fill all threads
/// often wait for one.
enum class Urgency : uint8_t { concurrent, serial };
void runOnWorker(Job job, Urgency urgency);

/// `job` must be short.
void runAt(Clock::time_point time, Job job);

void runOnMainQueue(Job job);
/// Runs the main queue's jobs on this thread until the deadline or stopMainQueue, or until one has run if
/// `isOneEnough`. Returns whether it ended before the deadline.
bool drainMainQueue(Clock::time_point deadline, bool isOneEnough = false);
void stopMainQueue();

Clock::time_point timeOf(dispatch_time_t time);

}  // namespace smelt::dispatch
