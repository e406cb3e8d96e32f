#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "sanitizer/command_order.hpp"

namespace smelt::check {

/// The errors come first.
enum class Kind : uint8_t {
  outOfBounds,
  misaligned,
  overflow,
  barrier,
  race,
  uninitialised,
  residency,
  lifetime,
  misuse,
  failure,
  lockstep,
  sameValue,
  earlyReturn,
  inactiveLane,
  managed,
  unwritten,
  unalignedBlit,
  peek,
  unfinished,
  subnormal,
  nan,
};

struct Location {
  std::string label;
  std::vector<backend::Place> stack;  // innermost first
};

struct Finding {
  std::string variable;
  std::string message;
  std::string hint;
  std::vector<Location> locations;
  Kind kind = Kind::race;
  uint64_t count = 0;
  bool isHosts = false;  // a call or an access of the host's
};

/// "thread (3, 0, 0)", for a thread of the threadgroup that was running at `time`.
std::string threadName(const CommandRecord& command, Tick time, uint32_t thread);
/// "thread (3, 0, 0) of 'scale' writes"
std::string actionOf(const CommandRecord& command, const PastAccess& access, bool namesKernel);
Location locate(const CommandRecord& command, uint32_t probe, std::string label);

/// The identity and the report of each error, in the order found.
using Errors = std::vector<std::pair<std::string, std::string>>;

/// One command's findings.
class Findings {
 public:
  /// Counts a finding at a probe or two. Only the first is described, so a flood costs little.
  template <class Describe>
  void add(Kind kind, uint32_t probe, uint32_t otherProbe, const Describe& describe) {
    const auto [entry, isNew] =
        found_.try_emplace(uint64_t{otherProbe} << 32 | probe << 8 | static_cast<uint8_t>(kind));
    if (isNew) entry->second = describe();
    entry->second.kind = kind;
    ++entry->second.count;
  }

  /// Folds them by source line, prints those that this process has not yet, and writes Options::findings.
  void publish(const CommandRecord& command, Errors& errors) const;

 private:
  std::unordered_map<uint64_t, Finding> found_;
};

/// Likewise for one finding of the host's. `kernel` is the one concerned, if any. Returns whether it is an error that
/// is not suppressed.
bool publishForHost(Finding finding, const std::string& kernel, bool prints);

const char* nameOf(Kind kind);

}  // namespace smelt::check
