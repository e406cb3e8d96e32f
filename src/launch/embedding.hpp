// What an interpreter that embeds Smelt needs: the messages, a say in long waits, and safety across fork().
#pragma once

#include <memory>
#include <string_view>
#include <thread>

namespace smelt::launch {

struct Hooks {
  /// Is offered each message first, on any thread, and returns whether it has taken it. `caller` is the thread whose
  /// call caused it.
  bool (*takeMessage)(std::thread::id caller, std::string_view severity, std::string_view text);
  /// Throws to end a wait.
  void (*checkInterrupt)();
};

/// Call it once, before anything else.
void installHooks(const Hooks& hooks);

/// How long a wait may go without a look for Ctrl-C.
constexpr double kInterruptSeconds = 0.02;
void checkInterrupt();

/// Keep the result during work that may hold Smelt's locks. A child that is forked meanwhile cannot use Smelt, and this
/// throws Error there.
[[nodiscard]] std::shared_ptr<void> enterLibrary();

}  // namespace smelt::launch
