#include "runtime/log_format.hpp"

#include <algorithm>
#include <cstdio>

namespace smelt::runtime {
namespace {

constexpr size_t kLongestFlags = 7;  // with width and precision
constexpr int kLongestField = 256;

template <class T>
std::string print(const std::string& specifier, T value) {
  char text[kLongestField];
  const int length = std::snprintf(text, sizeof text, specifier.c_str(), value);
  return {text, static_cast<size_t>(std::clamp(length, 0, kLongestField - 1))};
}

std::string formatOne(const std::string& flags, bool isLong, char conversion, const LogArgument& argument) {
  if (const auto* text = std::get_if<std::string>(&argument))
    return flags.empty() ? *text : print("%" + flags + "s", text->c_str());
  const bool wantsReal = std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos;
  if (const auto* real = std::get_if<float>(&argument))
    return print("%" + flags + (wantsReal ? conversion : 'g'), double{*real});
  const bool isSigned = std::holds_alternative<int64_t>(argument);
  uint64_t bits = isSigned ? std::get<int64_t>(argument) : std::get<uint64_t>(argument);
  if (wantsReal)
    return print("%" + flags + conversion,
                 isSigned ? static_cast<double>(std::get<int64_t>(argument)) : static_cast<double>(bits));
  if (conversion == 'c') return print("%" + flags + 'c', static_cast<int>(bits));
  if (conversion == 'p') return print("%#lx", bits);
  if (std::string_view("ouxX").find(conversion) == std::string_view::npos)
    return print("%" + flags + (isSigned ? "ld" : "lu"), bits);
  if (isSigned && !isLong) bits = static_cast<uint32_t>(bits);
  return print("%" + flags + 'l' + conversion, bits);
}

}  // namespace

std::string formatLog(std::string_view format, std::span<const LogArgument> arguments) {
  const auto take = [&](size_t count) {
    const std::string_view taken = format.substr(0, count);
    format.remove_prefix(taken.size());
    return taken;
  };
  const auto takeAnyOf = [&](const char* characters) { return take(format.find_first_not_of(characters)); };

  std::string message;
  for (message += take(format.find('%')); !format.empty(); message += take(format.find('%'))) {
    take(1);
    if (format.starts_with('{')) take(format.find('}') + 1);  // os_log's {public}
    const std::string flags(takeAnyOf("-+ #0123456789.").substr(0, kLongestFlags));
    const int components = format.size() > 1 && format[0] == 'v' ? std::clamp(take(2)[1] - '0', 1, 4) : 1;
    const std::string_view modifiers = takeAnyOf("hlzjt");
    const std::string_view conversion = take(1);
    if (conversion.empty() || conversion == "%") {
      message += '%';
      continue;
    }
    for (int i = 0; i < components; ++i) {
      if (i != 0) message += ',';
      message += arguments.empty()
                     ? "<missing>"
                     : formatOne(flags, !modifiers.empty() && modifiers[0] != 'h', conversion[0], arguments.front());
      arguments = arguments.subspan(arguments.empty() ? 0 : 1);
    }
  }
  return message;
}

}  // namespace smelt::runtime
