#include "runtime/specialize/policy.hpp"

#include <algorithm>
#include <bit>

#include "runtime/specialize/facts.hpp"

namespace smelt::runtime {
namespace {

using backend::Variant;

constexpr uint64_t kLargeLaunch = 1 << 16;  // threads
constexpr uint64_t kSightingsOfLarge = 3;
constexpr uint64_t kSightingsOfSmall = 32;
constexpr size_t kMostSightings = 1024;
/// A value varies if it has been so many different things within so many launches.
constexpr size_t kVaryingValues = 9;
constexpr uint64_t kVaryingWithin = 4096;
/// One that varies is folded all the same once a launch with it has recurred for this many nanoseconds.
constexpr uint64_t kPersistence = 250'000'000;
/// After this many waits for one shape, the next variant promises nothing.
constexpr unsigned kMostFallbacks = 2;
/// After this many shapes, a small launch of a new one does not wait for code of its own.
constexpr unsigned kMostShapes = 16;

/// A launch runs quick code up to this cost. A large one is more likely to be all that its program is about.
constexpr double kMostQuickCost = 1;
constexpr double kMostQuickCostOfLarge = 0.25;
/// How much faster machine code is.
constexpr double kSpeedUp = 8;

bool isLarge(const Variant& exact) {
  return std::ranges::max(exact.threads) >= kLargeLaunch || backend::volume(exact.threads) >= kLargeLaunch;
}

/// Leaves out what the next launch is likely to contradict.
Variant fallbackFor(const Variant& exact) {
  Variant variant = withoutValues(exact);
  variant.mostMerged = 1;
  for (backend::BindingFacts& facts : variant.bindings) facts.streaming = false;
  return variant;
}

}  // namespace

void Policy::History::note(uint64_t value, uint64_t launch) {
  if (std::ranges::find(values_, value, &Value::value) != values_.end()) return;
  if (values_.size() == kVaryingValues) values_.erase(values_.begin());
  values_.push_back({value, launch});
}

bool Policy::History::isVarying(uint64_t launch) const {
  return values_.size() == kVaryingValues && launch - values_.front().since < kVaryingWithin;
}

uint8_t Policy::History::fewestZeros() const {
  uint64_t all = 1U << backend::kMostKnownZeros;
  for (const Value& each : values_) all |= each.value;
  return std::countr_zero(all);
}

Policy::Decision Policy::choose(const Variant& exact, uint64_t now, double cost) {
  ++launches_;
  if (sightings_.size() >= kMostSightings) sightings_.clear();
  Sighting& sighting = see(exact, now);
  Decision decision;
  const bool isCheap = mayRunQuickCode(exact, cost);
  // Two launches' facts may have one hash.
  if (sighting.generation != generation_ || !covers(sighting.best->variant, exact)) {
    sighting.best = strongestFor(exact);
    if (!sighting.best && !isCheap && compiling_ && covers(compiling_->variant, exact)) sighting.best = compiling_;
    if (!sighting.best) sighting.best = isCheap ? &findOrAdd(quickFor(exact), decision) : &addFallback(exact, decision);
    sighting.generation = generation_;
  }
  Entry& best = *sighting.best;
  best.lastUse = launches_;
  decision.run = best.id;
  const bool isExact = best.variant == exact;
  if (sighting.count == 1 || !isExact) noteValues(exact);
  if (isExact) return decision;
  earned_ += best.variant.isQuick ? cost : cost / kSpeedUp;
  if (best.variant.isQuick) spentInQuickCode_ += cost;
  if ((earned_ < 1 && isCpu()) || decision.evicted || compiling_) return decision;
  if (best.variant.isQuick && isCpu())
    startCompiling(addFallback(exact, decision), decision);
  else
    considerTuning(exact, sighting, now, decision);
  return decision;
}

// A large launch on a GPU is likely to be timed, if only by the host's clock.
bool Policy::mayRunQuickCode(const Variant& exact, double cost) const {
  if (isCpu()) return cost < (isLarge(exact) ? kMostQuickCostOfLarge : kMostQuickCost);
  return !isLarge(exact) && spentInQuickCode_ + cost < kMostQuickCost;
}

Variant Policy::quickFor(Variant variant) const {
  variant = withoutShape(std::move(variant));
  variant.isQuick = true;
  variant.rows = false;
  if (isCpu()) variant.wholeSimdgroups = false;  // the tensor cores need them
  return variant;
}

Policy::Entry& Policy::findOrAdd(const Variant& variant, Decision& decision) {
  const auto found = std::ranges::find(entries_, variant, &Entry::variant);
  return found != entries_.end() ? *found : add(variant, decision);
}

Policy::Decision Policy::insist(const Variant& variant) {
  Decision decision;
  Entry& entry = findOrAdd(variant, decision);
  entry.lastUse = ++launches_;
  decision.run = entry.id;
  return decision;
}

bool Policy::repeat(Id id) {
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  if (entry == entries_.end() || entry->state != State::ready) return false;
  entry->lastUse = ++launches_;
  return true;
}

void Policy::startCompiling(Entry& entry, Decision& decision) {
  compiling_ = &entry;
  entry.state = State::compiling;
  decision.inBackground = entry.id;
  earned_ = 0;
}

void Policy::settle(bool hasCompiled) {
  compiling_->state = hasCompiled ? State::ready : State::failed;
  compiling_->lastUse = launches_;
  compiling_ = nullptr;
  ++generation_;
}

const Variant& Policy::variant(Id id) const { return std::ranges::find(entries_, id, &Entry::id)->variant; }

Policy::Sighting& Policy::see(const Variant& variant, uint64_t now) {
  Sighting& sighting =
      sightings_.try_emplace(hashOf(variant), Sighting{.firstLaunch = launches_, .firstTime = now}).first->second;
  ++sighting.count;
  return sighting;
}

void Policy::noteValues(const Variant& exact) {
  histories_.resize(3 + exact.fields.size());
  for (size_t axis = 0; axis < 3; ++axis) histories_[axis].note(exact.threads[axis], launches_);
  for (size_t index = 0; index < exact.fields.size(); ++index)
    histories_[3 + index].note(exact.fields[index].value, launches_);
}

Policy::Entry* Policy::strongestFor(const Variant& exact) {
  Entry* best = nullptr;
  for (Entry& entry : entries_) {
    if (entry.state != State::ready || !covers(entry.variant, exact)) continue;
    if (entry.variant == exact) return &entry;
    if (entry.variant.group[0] == 0 && isLarge(exact)) continue;
    if (!best || strengthOf(entry.variant) > strengthOf(best->variant)) best = &entry;
  }
  return best;
}

Policy::Entry& Policy::addFallback(const Variant& exact, Decision& decision) {
  bool isNewShape = true;
  unsigned fallbacks = 0;
  Variant variant = fallbackFor(exact);
  for (const Entry& entry : entries_) {
    if (entry.variant.group != exact.group || !areKin(entry.variant, exact)) continue;
    isNewShape = false;
    if (!entry.isFallback) continue;
    ++fallbacks;
    variant = joined(std::move(variant), entry.variant);
  }
  // It has to wait for something, and many programs make only one kind of large launch.
  const bool getsExact = isNewShape && isLarge(exact);
  if (getsExact) {
    variant = exact;
  } else if (isNewShape && shapes_ >= kMostShapes) {
    variant = withoutShape(std::move(variant));
  } else if (fallbacks >= kMostFallbacks) {
    variant = withoutPromises(std::move(variant));
  }
  if (isNewShape) ++shapes_;
  Entry& entry = add(std::move(variant), decision);
  entry.isFallback = !getsExact;
  return entry;
}

Variant Policy::withoutVarying(Variant exact) const {
  for (size_t axis = 0; axis < 3; ++axis)
    if (histories_[axis].isVarying(launches_)) exact.threads[axis] = exact.residentGroups = 0;
  for (size_t index = 0; index < exact.fields.size(); ++index) {
    backend::FieldFacts& facts = exact.fields[index];
    const History& history = histories_[3 + index];
    // A counter gets two variants, and not one for each power of two.
    if (history.isVarying(launches_))
      facts = {.zeros = facts.zeros == backend::kMostKnownZeros ? facts.zeros : history.fewestZeros()};
  }
  return exact;
}

void Policy::considerTuning(const Variant& exact, const Sighting& sighting, uint64_t now, Decision& decision) {
  const uint64_t enough = isLarge(exact) ? kSightingsOfLarge : kSightingsOfSmall;
  const bool anyVaries =
      std::ranges::any_of(histories_, [&](const History& each) { return each.isVarying(launches_); });
  if (sighting.count >= enough && (!anyVaries || now - sighting.firstTime >= kPersistence) &&
      tune(exact, sighting, decision))
    return;
  if (!anyVaries) return;
  const Variant steady = withoutVarying(exact);
  if (strengthOf(steady) <= strengthOf(sighting.best->variant)) return;
  if (const Sighting& similar = see(steady, now); similar.count >= enough) tune(steady, similar, decision);
}

bool Policy::tune(const Variant& variant, const Sighting& sighting, Decision& decision) {
  if (std::ranges::find(entries_, variant, &Entry::variant) != entries_.end()) return false;
  // Launches that take turns would evict each other for ever.
  if (entries_.size() == kMostVariants && leastUsed()->lastUse >= sighting.firstLaunch) return false;
  startCompiling(add(variant, decision), decision);
  return true;
}

std::list<Policy::Entry>::iterator Policy::leastUsed() {
  return std::ranges::min_element(
      entries_, {}, [&](const Entry& entry) { return &entry == compiling_ ? UINT64_MAX : entry.lastUse; });
}

Policy::Entry& Policy::add(Variant variant, Decision& decision) {
  if (entries_.size() == kMostVariants) {
    const auto evicted = leastUsed();
    decision.evicted = evicted->id;
    entries_.erase(evicted);
  }
  ++generation_;
  return entries_.emplace_back(Entry{.id = nextId_++, .variant = std::move(variant), .lastUse = launches_});
}

}  // namespace smelt::runtime
