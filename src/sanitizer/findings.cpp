#include "sanitizer/findings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "abi/describe.hpp"
#include "compiler/passes/digest.hpp"
#include "sanitizer/suppressions.hpp"
#include "support/error.hpp"

namespace smelt::check {

namespace {

bool isError(Kind kind) { return kind < Kind::lockstep; }

std::string spell(const backend::Place& place) { return fmt::format("{}:{}:{}", place.file, place.line, place.column); }

/// The line with a caret under the column. A long one is cut down to what surrounds that.
std::string quote(const backend::Place& place) {
  constexpr size_t kWidest = 160;
  if (place.column == 0 || place.column > place.text.size()) return "";
  const size_t first = place.column > kWidest ? place.column - kWidest / 2 : 0;
  std::string margin;
  for (const char byte : place.text.substr(first, place.column - 1 - first))
    if ((byte & 0xC0) != 0x80) margin += byte == '\t' ? '\t' : ' ';
  return fmt::format("{:7} | {}\n{:7} | {}^\n", place.line, place.text.substr(first, kWidest), "", margin);
}

std::string reportOf(const Finding& finding, const std::string& kernel) {
  const bool hasPlace = !finding.locations.empty() && !finding.locations[0].stack.empty();
  std::string text = fmt::format("{}in {}: {}: {}\n", hasPlace ? spell(finding.locations[0].stack[0]) + ": " : "",
                                 kernel.empty() ? "a blit" : fmt::format("kernel '{}'", kernel), nameOf(finding.kind),
                                 finding.message);
  for (const auto& [label, stack] : finding.locations) {
    if (stack.empty()) text += fmt::format("  {}\n", label);
    for (const backend::Place& place : stack)
      text += &place == stack.data()
                  ? fmt::format("  {}: in '{}': {}\n{}", spell(place), place.function, label, quote(place))
                  : fmt::format("    {}: called from '{}'\n{}", spell(place), place.function, quote(place));
  }
  text += fmt::format("  hint: {}", finding.hint);
  return finding.count > 1 ? fmt::format("{}\n  seen {} times in this command", text, finding.count) : text;
}

std::string identityOf(const Finding& finding, const std::string& kernel) {
  std::multiset<std::string> stacks;  // a race is the same from either side
  for (const Location& location : finding.locations) {
    std::string lines;
    for (const backend::Place& place : location.stack)
      lines += fmt::format("{}:{}:{} ", place.file, place.line, place.text);
    stacks.insert(lines);
  }
  std::string all;
  for (const std::string& stack : stacks) all += stack + "\n";
  return passes::digest({nameOf(finding.kind), kernel, finding.variable, all}).substr(0, 16);
}

nlohmann::json toJson(const std::vector<Location>& locations) {
  nlohmann::json all = nlohmann::json::array();
  for (const auto& [label, places] : locations) {
    nlohmann::json stack = nlohmann::json::array();
    for (const auto& [file, line, column, function, text] : places)
      stack.push_back({{"file", file}, {"line", line}, {"column", column}, {"function", function}, {"text", text}});
    all.push_back({{"label", label}, {"stack", stack}});
  }
  return all;
}

/// One write, so that the lines of several processes stay whole.
void append(const std::string& path, const std::string& lines) {
  if (path.empty() || lines.empty()) return;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  const bool isWritten = file >= 0 && write(file, lines.data(), lines.size()) == static_cast<ssize_t>(lines.size());
  const int problem = errno;
  if (file >= 0) close(file);
  if (!isWritten) fail(ErrorKind::misuse, "cannot write the findings to '{}': {}", path, std::strerror(problem));
}

}  // namespace

const char* nameOf(Kind kind) {
  constexpr const char* kNames[] = {"out of bounds", "misaligned", "overflow",     "barrier",       "race",
                                    "uninitialised", "residency",  "lifetime",     "misuse",        "failure",
                                    "lockstep",      "same value", "early return", "inactive lane", "managed",
                                    "unwritten",     "subnormal",  "nan"};
  return kNames[static_cast<unsigned>(kind)];
}

std::string threadName(const CommandRecord& command, Tick time, uint32_t thread) {
  const backend::Launch launch{.threads = command.threads, .group = command.group};
  const backend::Size3 groups = launch.groups();
  const uint64_t index = command.groupAt(time);
  const backend::Report report{
      .group = {static_cast<uint32_t>(index % groups[0]), static_cast<uint32_t>(index / groups[0] % groups[1]),
                static_cast<uint32_t>(index / groups[0] / groups[1])},
      .thread = thread};
  return backend::describeThread(report, command.executable->binary(), launch);
}

std::string actionOf(const CommandRecord& command, const PastAccess& access, bool namesKernel) {
  const char* verb = access.writes ? "writes" : "reads";
  if (!command.executable) return fmt::format("a blit {}", verb);
  const std::string kernel = namesKernel ? fmt::format(" of '{}'", command.kernel) : "";
  if (access.probe == 0) return fmt::format("the indirect dispatch{} {}", kernel, verb);
  return fmt::format("{}{} {}{}", threadName(command, access.time, access.thread), kernel,
                     access.isAtomic ? "atomically " : "", verb);
}

Location locate(const CommandRecord& command, uint32_t probe, std::string label) {
  Location location{std::move(label)};
  if (!command.executable) return location;
  const backend::Instrumentation& instrumentation = command.executable->binary().instrumentation;
  for (const uint32_t place : instrumentation.probes[probe].stack)
    location.stack.push_back(instrumentation.places[place]);
  return location;
}

void Findings::publish(const CommandRecord& command, Errors& errors) const {
  std::set<uint32_t> racing;
  std::map<std::pair<Kind, uint64_t>, const Finding*> ordered;
  for (const auto& [key, finding] : found_) {
    if (finding.kind == Kind::race) racing.insert({static_cast<uint32_t>(key) >> 8, static_cast<uint32_t>(key >> 32)});
    ordered[{finding.kind, key}] = &finding;
  }
  std::vector<std::pair<std::string, Finding>> folded;
  for (const auto& [key, finding] : ordered) {
    // A read that races may well come first, and the race is the cause.
    if (finding->kind == Kind::uninitialised && racing.contains(key.second >> 32)) continue;
    const std::string id = identityOf(*finding, command.kernel);
    const auto same = std::ranges::find(folded, id, &decltype(folded)::value_type::first);
    if (same == folded.end())
      folded.emplace_back(id, *finding);
    else
      same->second.count += finding->count;
  }

  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static auto& printed = *new std::set<std::pair<std::string, size_t>>;
  static auto& filed = *new std::set<std::pair<std::string, std::string>>;
  const std::string path = options().findings;
  std::string lines;
  const auto file = [&](const nlohmann::json& record) {
    lines += record.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  };
  if (!command.kernel.empty() && filed.emplace(path, "kernel " + command.kernel).second)
    file({{"ran", command.kernel}});
  for (const auto& [id, finding] : folded) {
    const bool suppressed = isSuppressed(finding, command.kernel);
    const char* severity = isError(finding.kind) ? "error" : "warning";
    const std::string text = reportOf(finding, command.kernel);
    if (!suppressed && isError(finding.kind) && std::ranges::count(errors, id, &Errors::value_type::first) == 0)
      errors.emplace_back(id, text);
    // Two libraries may have the same line in kernels that differ elsewhere.
    const size_t code = command.executable ? std::hash<std::string>()(command.executable->binary().code) : 0;
    if (!suppressed && printed.emplace(id, code).second) printMessage(severity, text);
    if (!filed.emplace(path, id).second) {
      file({{"id", id}, {"count", finding.count}});
      continue;
    }
    file({{"id", id},
          {"kind", nameOf(finding.kind)},
          {"severity", severity},
          {"suppressed", suppressed},
          {"kernel", command.kernel},
          {"variable", finding.variable},
          {"message", finding.message},
          {"hint", finding.hint},
          {"count", finding.count},
          {"text", text},
          {"locations", toJson(finding.locations)}});
  }
  append(path, lines);
}

Errors publishMisuse(const std::string& kernel, const std::string& subject, const std::string& message) {
  Findings findings;
  findings.add(Kind::misuse, 0, 0, [&] {
    return Finding{
        .variable = subject, .message = message, .hint = "a Mac may run this, but Apple's validation layer stops it"};
  });
  CommandRecord command;
  command.kernel = kernel;
  Errors errors;
  findings.publish(command, errors);
  return errors;
}

}  // namespace smelt::check
