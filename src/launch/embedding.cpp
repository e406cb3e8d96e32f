#include "launch/embedding.hpp"

#include "devices/fork.hpp"
#include "runtime/schedule/caller.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"

namespace smelt::launch {
namespace {

constinit Hooks installed{};

}  // namespace

void installHooks(const Hooks& hooks) {
  installed = hooks;
  setInterruptCheck(hooks.checkInterrupt);
  setMessageHandler([](std::string_view severity, std::string_view text) {
    return installed.takeMessage(runtime::caller(), severity, text);
  });
}

void checkInterrupt() {
  if (installed.checkInterrupt) installed.checkInterrupt();
}

std::shared_ptr<void> enterLibrary() {
  backend::refuseForkedChild();
  return std::make_shared<backend::Unforkable>();
}

}  // namespace smelt::launch
