#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace smelt {

/// Whose fault a failure is.
enum class ErrorKind : uint8_t {
  source,
  unsupported,
  notFound,
  misuse,
  outOfMemory,
  pageFault,
  finding,  // of the sanitizer, which has printed it
  timeout,
  device,
  internal
};

/// The one exception of Smelt's inner layers. It never crosses the metal-cpp API.
class Error : public std::runtime_error {
 public:
  // In a program that brings libc++, that library destroys the base. So this uses only the members that both libraries
  // have, and is never moved.
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message.c_str()), kind_(kind) {}
  Error(const Error&) = default;
  Error& operator=(const Error&) = default;

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Writes "smelt: SEVERITY: TEXT" to standard error as one piece.
void printMessage(std::string_view severity, std::string_view text);

/// Is offered each message first, on any thread, and returns whether it has taken it.
using MessageHandler = bool (*)(std::string_view severity, std::string_view text);
void setMessageHandler(MessageHandler handler);

}  // namespace smelt
