// A format may take its arguments in any order, so it is read once for their types and again to print them.
#include "objc/foundation/format.hpp"

#include <sys/time.h>

#include <charconv>
#include <map>
#include <variant>

#include "metal/foundation/text.hpp"
#include "objc/foundation/bridge.hpp"

namespace smelt::objc {
namespace {

using Argument = std::variant<int, long, double, long double, void*>;

/// Such as "%2$-*.3lf".
struct Conversion {
  std::string_view before;  // the plain text since the last one
  std::string_view flags;
  std::string_view width;
  std::string_view precision;  // with its point
  std::string_view size;
  char letter = 0;
  std::optional<size_t> widthArgument;
  std::optional<size_t> precisionArgument;
  size_t argument = 0;
};

class Format {
 public:
  explicit Format(std::string_view text) : whole_(text), rest_(text) {
    while (rest_.find('%') != std::string_view::npos) conversions_.push_back(takeConversion());
  }

  std::string print(va_list arguments) {
    size_t expected = 0;
    for (auto& [index, value] : arguments_) {
      if (index != expected++) refuse(fmt::format("it does not use argument {}", expected));
      std::visit([&]<class Type>(Type& typed) { typed = va_arg(arguments, Type); }, value);
    }
    std::string text;
    for (const Conversion& conversion : conversions_) text.append(conversion.before).append(printOne(conversion));
    return text.append(rest_);
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    raise(NSInvalidArgumentException, fmt::format("the format \"{}\" is not valid: {}", whole_, why));
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view takeAny(const char* letters) { return take(rest_.find_first_not_of(letters)); }

  std::optional<size_t> takePosition() {
    size_t position = 0;
    const char* end = std::from_chars(rest_.begin(), rest_.end(), position).ptr;
    if (position == 0 || end == rest_.end() || *end != '$') return std::nullopt;
    take(end + 1 - rest_.begin());
    return position - 1;
  }

  size_t use(std::optional<size_t> position, Argument type) {
    const size_t index = position ? *position : next_++;
    if (arguments_.try_emplace(index, type).first->second.index() != type.index())
      refuse(fmt::format("it gives argument {} two types", index + 1));
    return index;
  }

  std::optional<size_t> takeStar() {
    if (!rest_.starts_with('*')) return std::nullopt;
    take(1);
    return use(takePosition(), 0);
  }

  Conversion takeConversion() {
    Conversion conversion{.before = take(rest_.find('%'))};
    take(1);
    const std::optional<size_t> position = takePosition();
    conversion.flags = takeAny("-+ #0'");
    conversion.widthArgument = takeStar();
    conversion.width = takeAny("0123456789");
    if (rest_.starts_with('.')) {
      conversion.precision = take(rest_.find_first_not_of("0123456789", 1));
      conversion.precisionArgument = takeStar();
    }
    conversion.size = takeAny("hlqLzjt");
    conversion.letter = rest_.empty() ? '%' : take(1)[0];
    if (const auto type = typeOf(conversion)) conversion.argument = use(position, *type);
    return conversion;
  }

  static bool isAmong(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

  /// Nothing for a letter that is printed as it is, as '%' is.
  static std::optional<Argument> typeOf(const Conversion& conversion) {
    const bool isLong = !conversion.size.empty() && conversion.size[0] != 'h';
    if (isAmong(conversion.letter, "diouxXDOU")) return isLong ? Argument(0L) : Argument(0);
    if (isAmong(conversion.letter, "cC")) return 0;
    if (isAmong(conversion.letter, "aAeEfFgG")) return conversion.size == "L" ? Argument(0.0L) : Argument(0.0);
    if (isAmong(conversion.letter, "@psS")) return static_cast<void*>(nullptr);
    return std::nullopt;
  }

  std::string printOne(const Conversion& conversion) const {
    if (!typeOf(conversion)) return {conversion.letter};
    const auto number = [&](size_t index) { return std::get<int>(arguments_.at(index)); };
    std::string head = fmt::format("%{}{}", conversion.flags, conversion.width);
    if (conversion.widthArgument) head += std::to_string(number(*conversion.widthArgument));
    if (!conversion.precisionArgument) {
      head += conversion.precision;
    } else if (number(*conversion.precisionArgument) >= 0) {
      head += "." + std::to_string(number(*conversion.precisionArgument));
    }

    const Argument& value = arguments_.at(conversion.argument);
    switch (conversion.letter) {
      case '@': {
        std::string text = describe(static_cast<id>(std::get<void*>(value)));
        return head == "%" ? text : printWith(head + 's', text.c_str());
      }
      case 'p': return printWith(head + 's', fmt::format("{}", std::get<void*>(value)).c_str());
      case 'C': return printWith(head + 's', metal::toUtf8(std::u16string(1, std::get<int>(value))).c_str());
      case 'S': {
        const auto* units = static_cast<const char16_t*>(std::get<void*>(value));
        return printWith(head + 's', units ? metal::toUtf8(units).c_str() : nullptr);
      }
      case 's': return printWith(head + 's', static_cast<const char*>(std::get<void*>(value)));
      default: break;
    }
    if (std::holds_alternative<long>(value)) head += 'l';
    if (std::holds_alternative<long double>(value)) head += 'L';
    if (std::holds_alternative<int>(value) && conversion.letter != 'c') head += conversion.size.substr(0, 2);
    head += isAmong(conversion.letter, "DOU") ? static_cast<char>(std::tolower(conversion.letter)) : conversion.letter;
    return std::visit([&](auto typed) { return printWith(head, typed); }, value);
  }

  template <class Value>
  std::string printWith(const std::string& conversion, Value value) const {
    char* text = nullptr;
    const int length = asprintf(&text, conversion.c_str(), value);
    if (length < 0) refuse(std::strerror(errno));
    const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
    return {text, static_cast<size_t>(length)};
  }

  std::string_view whole_;
  std::string_view rest_;
  std::vector<Conversion> conversions_;
  std::map<size_t, Argument> arguments_;
  size_t next_ = 0;
};

}  // namespace

std::string formatted(NSString* format, va_list arguments) {
  if (!format) raise(NSInvalidArgumentException, "a format is nil");
  return Format(textOf(format)).print(arguments);
}

}  // namespace smelt::objc

void NSLog(NSString* format, ...) {
  SMELT_VARIADIC(arguments, format);
  NSLogv(format, arguments);
}

void NSLogv(NSString* format, va_list arguments) {
  if (!format) return;
  @autoreleasepool {
    const std::string text = smelt::objc::formatted(format, arguments);
    timeval now{};
    gettimeofday(&now, nullptr);
    tm local{};
    char date[32];
    strftime(date, sizeof date, "%F %T", localtime_r(&now.tv_sec, &local));
    const std::string line =
        fmt::format("{}.{:03} {}[{}:{}] {}{}", date, now.tv_usec / 1000, program_invocation_short_name, getpid(),
                    gettid(), text, text.ends_with('\n') ? "" : "\n");
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
}
