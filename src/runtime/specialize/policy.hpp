// Decides which variants of one kernel exist, and which of them a launch runs. It compiles nothing and reads no clock.
//
// A launch runs the strongest variant that covers it, and waits for a compile only if there is none. That one promises
// little, and less each time, so waits soon end. Launches that recur earn a tuned variant in the background: it has as
// constants the sizes and integers that have kept to a few values, and knows what the others are multiples of.
//
// On the CPU, a launch runs quick code unless it would take about as long as a compile, and one starts in the
// background only when the launches since the last have taken as long between them. On a GPU, whose host has time to
// spare, recurring is enough. Small launches run quick code there until all together have taken as long as a compile.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "abi/binary.hpp"

namespace smelt::runtime {

class Policy {
 public:
  static constexpr size_t kMostVariants = 64;

  using Id = uint64_t;
  struct Decision {
    Id run = 0;
    std::optional<Id> inBackground;  // no other follows until it is settled
    std::optional<Id> evicted;
  };

  /// For a launch that may not run quick code.
  static constexpr double kDear = 1e9;

  explicit Policy(backend::Target::Kind target = backend::Target::Kind::cpu) : target_(target) {}

  /// `now` is in nanoseconds. `cost` is the most time that quick code would take, as a share of a compile's.
  Decision choose(const backend::Variant& exact, uint64_t now, double cost = kDear);
  /// For a launch that must have just this variant.
  Decision insist(const backend::Variant& variant);
  /// For a launch that is known to have just this variant's facts. False if the variant is not ready, or is gone.
  bool repeat(Id id);
  /// Ends the compile in the background. A variant that failed is not tried again.
  void settle(bool hasCompiled);

  const backend::Variant& variant(Id id) const;
  /// Keeps only what no code can do without.
  backend::Variant quickFor(backend::Variant variant) const;

 private:
  enum class State : uint8_t { ready, compiling, failed };
  struct Entry {
    Id id = 0;
    backend::Variant variant;
    State state = State::ready;
    bool isFallback = false;
    uint64_t lastUse = 0;  // in launches
  };
  /// Launches with the same facts.
  struct Sighting {
    uint64_t count = 0;
    uint64_t firstLaunch = 0;
    uint64_t firstTime = 0;
    Entry* best = nullptr;  // as of `generation`; it may be the quick one
    uint64_t generation = 0;
  };
  /// The latest values of a field, or of the grid along an axis.
  class History {
   public:
    void note(uint64_t value, uint64_t launch);
    bool isVarying(uint64_t launch) const;
    /// The least alignment of those that lack the most.
    uint8_t fewestZeros() const;

   private:
    struct Value {
      uint64_t value = 0;
      uint64_t since = 0;
    };
    std::vector<Value> values_;  // the oldest first
  };

  bool isCpu() const { return target_ == backend::Target::Kind::cpu; }
  bool mayRunQuickCode(const backend::Variant& exact, double cost) const;
  Sighting& see(const backend::Variant& variant, uint64_t now);
  void noteValues(const backend::Variant& exact);
  Entry* strongestFor(const backend::Variant& exact);
  Entry& findOrAdd(const backend::Variant& variant, Decision& decision);
  void startCompiling(Entry& entry, Decision& decision);
  Entry& addFallback(const backend::Variant& exact, Decision& decision);
  backend::Variant withoutVarying(backend::Variant exact) const;
  void considerTuning(const backend::Variant& exact, const Sighting& sighting, uint64_t now, Decision& decision);
  bool tune(const backend::Variant& variant, const Sighting& sighting, Decision& decision);
  Entry& add(backend::Variant variant, Decision& decision);
  std::list<Entry>::iterator leastUsed();

  backend::Target::Kind target_;
  std::list<Entry> entries_;
  std::unordered_map<uint64_t, Sighting> sightings_;  // by hash
  std::vector<History> histories_;                    // three axes, then the fields
  Entry* compiling_ = nullptr;
  double earned_ = 0;            // since the last compile, in compiles
  double spentInQuickCode_ = 0;  // ever
  uint64_t launches_ = 0;
  uint64_t generation_ = 1;  // of the ready entries
  Id nextId_ = 0;
  unsigned shapes_ = 0;  // of threadgroups, that launches have waited for
};

}  // namespace smelt::runtime
