#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "metal/event.hpp"
#include "objc/dispatch/workers.hpp"
#include "objc/runtime/messages.hpp"

/// Room for an object that programs know by its address. Executables may hold a copy, so the size must stay.
struct SmeltDispatchObject {
  alignas(16) std::byte room[512];

  template <class Impl, class... Arguments>
  void make(Arguments... arguments) {
    static_assert(sizeof(Impl) <= sizeof room);
    (new (room) Impl(arguments...))->makeImmortal();
  }
};

namespace smelt::dispatch {

/// A queue only decides when a job may start. A synchronous job then runs on its caller's thread, and others on a
/// worker. A job must be let in by the queue's target too.
class Queue final : public metal::WorkQueue {
 public:
  SMELT_CLASS(OS_dispatch_queue)
  enum class Kind : uint8_t { serial, concurrent, global, main };
  enum class Sharing : uint8_t { shared, barrier };

  Queue(const char* name, Kind queueKind) : label(name ? name : ""), kind(queueKind) {}
  ~Queue() override;

  void post(Job job) override { runLater(std::move(job), Sharing::shared); }
  void runLater(Job job, Sharing sharing);
  void runNow(const Job& job, Sharing sharing);
  /// Runs a job that the queue has let in, here, with the queue as the current one.
  void runAsCurrent(const Job& job);
  /// The innermost one whose job this thread is running, or null.
  static Queue* current();

  /// Itself, or through a target.
  bool isSerial();
  void setTarget(Queue* target);
  void suspend();
  void resume();
  void setSpecific(const void* key, void* value, dispatch_function_t destructor);
  /// Looks in the targets too, if asked to.
  void* specific(const void* key, bool inTargets);

  const std::string label;
  const Kind kind;

 private:
  /// The queues that have let a job in, from its own to its last target.
  using Path = std::vector<metal::Ref<NS::Object>>;
  struct Waiting {
    std::function<void()> start;
    bool isExclusive = false;
  };

  void enter(Sharing sharing, Path path, std::function<void(Path)> start);
  static void leave(const Path& path);
  void startWhatMay(std::unique_lock<std::mutex> lock);
  metal::Ref<NS::Object> target();
  /// This queue and its targets.
  Path chain();

  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  size_t running_ = 0;
  bool isExclusive_ = false;  // of the job that is running
  size_t suspensions_ = 0;
  metal::Ref<NS::Object> target_;
  std::map<const void*, std::pair<void*, dispatch_function_t>> specifics_;
};

/// Ends the process if the handle is null or of another kind, as a Mac does, but says why.
template <class Impl>
Impl& objectOf(const void* handle, std::string_view call) {
  const auto* object = static_cast<const NS::Object*>(handle);
  auto* found = object && !metal::isForeign(object) ? dynamic_cast<Impl*>(metal::impl(object)) : nullptr;
  if (!found) objc::die(fmt::format("{} was given {}", call, metal::describe(object)));
  return *found;
}

inline metal::Ref<NS::Object> hold(const void* handle) {
  return metal::retained(static_cast<const NS::Object*>(handle));
}

inline Job jobOf(dispatch_block_t block) {
  if (!block) objc::die("a dispatch function was given a null block");
  return NS::detail::keep(block);
}

inline Job jobOf(void* context, dispatch_function_t function) {
  return [=] { function(context); };
}

}  // namespace smelt::dispatch
