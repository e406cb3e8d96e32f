// A forked child has none of its parent's threads, and may not call a GPU driver that its parent started. Smelt refuses
// to run work there, and stays away from the locks that those threads may have held.
#pragma once

namespace smelt::backend {

/// A child that is forked while one of these exists cannot use Smelt.
class Unforkable {
 public:
  Unforkable() { forGood(); }
  ~Unforkable();
  Unforkable(const Unforkable&) = delete;
  Unforkable& operator=(const Unforkable&) = delete;

  /// The same for the rest of the process's life.
  static void forGood();
};

/// Whether this process is such a child.
bool isForkedChild();
/// Throws Error if it is.
void refuseForkedChild();

/// Makes exit() in such a child flush its streams and end before it reaches any exit handler that exists now. A GPU
/// driver's own handlers work on mappings and threads that only the parent has, and cannot be removed.
void skipExitHandlersInChild();

}  // namespace smelt::backend
