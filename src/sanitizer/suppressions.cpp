#include "sanitizer/suppressions.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "abi/patterns.hpp"
#include "support/error.hpp"

namespace smelt::check {
namespace {

constexpr size_t kLargestFile = 1 << 20;

struct Rule {
  std::string kind;
  std::string pattern;
};

std::mutex mutex;
std::atomic<bool> hasRules = false;  // spares each launch the lock

// Never destroyed: queues may be running when the process exits.
std::vector<Rule>& rules() {
  static auto* const instance = new std::vector<Rule>;
  return *instance;
}

std::string trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == text.npos ? "" : std::string(text.substr(first, text.find_last_not_of(" \t\r") - first + 1));
}

std::string contentsOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.gcount() > static_cast<std::streamsize>(kLargestFile))
    fail(ErrorKind::misuse, "the suppression file '{}' is larger than the limit of {} bytes", path, kLargestFile);
  if (!file.eof()) fail(ErrorKind::misuse, "cannot read the suppression file '{}': {}", path, std::strerror(errno));
  text.resize(file.gcount());
  if (text.find('\0') != text.npos) fail(ErrorKind::misuse, "{}:1: a suppression file must be text in UTF-8", path);
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<Rule> parse(const std::string& path) {
  std::vector<std::string> kinds = {"*"};
  for (unsigned kind = 0; kind <= static_cast<unsigned>(Kind::nan); ++kind) kinds.emplace_back(nameOf(Kind(kind)));
  std::string text = contentsOf(path);
  if (text.find('\n') == text.npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  std::vector<Rule> parsed;
  unsigned number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const size_t colon = line.find(':');
    const Rule rule{trimmed(line.substr(0, colon)), colon == line.npos ? "" : trimmed(line.substr(colon + 1))};
    if (rule.pattern.empty())
      fail(ErrorKind::misuse, "{}:{}: '{}' is not of the form KIND:PATTERN", path, number, line);
    if (std::ranges::find(kinds, rule.kind) == kinds.end()) {
      std::string all;
      for (const std::string& kind : kinds) all += (all.empty() ? "" : ", ") + kind;
      fail(ErrorKind::misuse, "{}:{}: the kind is '{}', but must be one of: {}", path, number, rule.kind, all);
    }
    parsed.push_back(rule);
  }
  return parsed;
}

}  // namespace

void loadSuppressions(const std::string& path) {
  std::vector<Rule> parsed = path.empty() ? std::vector<Rule>() : parse(path);
  const std::lock_guard lock(mutex);
  hasRules = !parsed.empty();
  rules() = std::move(parsed);
}

std::vector<std::string> suppressedPatterns(Kind kind) {
  std::vector<std::string> patterns;
  if (!hasRules) return patterns;
  const std::lock_guard lock(mutex);
  for (const Rule& rule : rules())
    if (rule.kind == "*" || rule.kind == nameOf(kind)) patterns.push_back(rule.pattern);
  return patterns;
}

bool isSuppressed(const Finding& finding, const std::string& kernel) {
  std::vector<backend::Place> places;
  for (const Location& location : finding.locations)
    places.insert(places.end(), location.stack.begin(), location.stack.end());
  return std::ranges::any_of(suppressedPatterns(finding.kind), [&](const std::string& pattern) {
    return backend::matchesPattern(pattern, kernel, places);
  });
}

}  // namespace smelt::check
