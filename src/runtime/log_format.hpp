#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>

namespace smelt::runtime {

using LogArgument = std::variant<int64_t, uint64_t, float, std::string>;

/// Formats a kernel's os_log message as printf would. An argument's own type decides how it is read, so a format that
/// does not match cannot do harm.
std::string formatLog(std::string_view format, std::span<const LogArgument> arguments);

}  // namespace smelt::runtime
