#include "support/error.hpp"

#include <atomic>
#include <cstdio>

namespace smelt {
namespace {

std::atomic<MessageHandler> messageHandler = nullptr;

}  // namespace

void setMessageHandler(MessageHandler handler) { messageHandler = handler; }

void printMessage(std::string_view severity, std::string_view text) {
  if (const MessageHandler handler = messageHandler; handler && handler(severity, text)) return;
  const std::string line = fmt::format("smelt: {}: {}{}", severity, text, text.ends_with('\n') ? "" : "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace smelt
