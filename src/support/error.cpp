#include "support/error.hpp"

#include <cstdio>

namespace smelt {

void printMessage(std::string_view severity, std::string_view text) {
  const std::string line = fmt::format("smelt: {}: {}{}", severity, text, text.ends_with('\n') ? "" : "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace smelt
