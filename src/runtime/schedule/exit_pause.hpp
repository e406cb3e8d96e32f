// Smelt's threads must not compile, run kernels or call handlers while exit() destroys static objects. So exit() first
// lets the steps under way end, stopping kernels that do not, and then holds those threads back.
#pragma once

#include <memory>

namespace smelt::runtime {

/// Marks such a step. Its constructor waits while the process is exiting.
class Activity {
 public:
  Activity();
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
};

/// Stands for a committed command buffer that the program has yet to get the good of. Those that are left when the
/// process ends are reported.
std::shared_ptr<void> owedWork();

/// Starts the pause and ends background work, the first time that it is called.
void beginExit();

/// Whether a thread that has no Activity would now be held back.
bool isExiting();

/// For calls that need the threads, as a static object's destructor may make.
void endExitPause();

}  // namespace smelt::runtime
