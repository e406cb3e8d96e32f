#include "translate.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace smelt::porting {
namespace {

/// A setting such as `target_os = "macos"`, and what takes its place.
struct Rule {
  std::string_view key;
  std::string_view value;
  std::string_view replacement;
};

constexpr Rule kRules[] = {{"target_os", "\"macos\"", "all()"},
                           {"target_vendor", "\"apple\"", "all()"},
                           {"target_os", "\"linux\"", "any()"},
                           {"kind", "\"framework\"", "kind=\"dylib\""}};

bool isInWord(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_' || letter < 0; }

size_t lengthOfBlockComment(std::string_view text) {
  size_t end = 2;
  for (int depth = 1; depth != 0 && end < text.size();) {
    const int step = text.substr(end, 2) == "/*" ? 1 : text.substr(end, 2) == "*/" ? -1 : 0;
    depth += step;
    end += step == 0 ? 1 : 2;
  }
  return end;
}

size_t lengthOfQuoted(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// A word, or a raw string such as br#"..."#.
size_t lengthOfWord(std::string_view text) {
  const size_t word = std::ranges::find_if_not(text, isInWord) - text.begin();
  const std::string_view prefix = text.substr(0, word);
  const size_t quote = text.find_first_not_of('#', word);
  if ((prefix != "r" && prefix != "br" && prefix != "cr") || quote == text.npos || text[quote] != '"') return word;
  const std::string ending = '"' + std::string(quote - word, '#');
  const size_t end = text.find(ending, quote + 1);
  return end == text.npos ? end : end + ending.size();
}

/// It may reach past the end of the text.
size_t lengthOfToken(std::string_view text) {
  if (text.starts_with("//")) return text.find('\n');
  if (text.starts_with("/*")) return lengthOfBlockComment(text);
  // A lifetime starts as a character does.
  const bool isCharacter = text.starts_with("'\\") || (text.size() > 2 && text[0] == '\'' && text[2] == '\'');
  if (text[0] == '"' || isCharacter) return lengthOfQuoted(text);
  return isInWord(text[0]) ? lengthOfWord(text) : 1;
}

bool isBlank(std::string_view token) {
  return std::isspace(static_cast<unsigned char>(token[0])) || token.starts_with("//") || token.starts_with("/*");
}

}  // namespace

std::string translateForMac(std::string_view source) {
  std::string result(source);
  std::array<std::string_view, 4> recent;  // a setting, and the token before it
  for (std::string_view rest = source; !rest.empty();) {
    const std::string_view token = rest.substr(0, lengthOfToken(rest));
    rest.remove_prefix(token.size());
    if (isBlank(token)) continue;
    std::shift_left(recent.begin(), recent.end(), 1);
    recent.back() = token;

    // Settings stand in lists, which tells them from `let target_os = "linux"`.
    const auto [before, key, equals, value] = recent;
    if ((before != "(" && before != ",") || equals != "=") continue;
    const auto* rule =
        std::ranges::find_if(kRules, [&](const Rule& each) { return each.key == key && each.value == value; });
    if (rule == std::end(kRules)) continue;
    std::string_view left = rule->replacement;
    for (size_t at = key.begin() - source.begin(); at < static_cast<size_t>(value.end() - source.begin()); ++at) {
      if (result[at] == '\n') continue;
      result[at] = left.empty() ? ' ' : left[0];
      left.remove_prefix(!left.empty());
    }
  }
  return result;
}

}  // namespace smelt::porting
