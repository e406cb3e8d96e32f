#include "runtime/specialize/facts.hpp"

#include <bit>
#include <cstring>

#include "abi/pieces.hpp"

namespace smelt::runtime {
namespace {

using backend::BindingFacts;
using backend::Extent;
using backend::FieldFacts;
using backend::Kernel;
using backend::Launch;
using backend::Variant;

constexpr uint64_t kStreamingBytes = uint64_t{32} << 20;
constexpr uint64_t kLongBuffer = 16 << 10;
constexpr uint64_t kThreadgroupStep = 128;
constexpr uint32_t kMostMerged = 4;
constexpr uint64_t kThreadsToFillGpu = 1 << 19;
constexpr uint64_t kHalfOfMultiprocessor = 1024;  // threads

bool implies(bool promise, bool fact) { return !promise || fact; }

bool isScalar(const Kernel& kernel, const Launch& launch, size_t parameter) {
  return kernel.uses[parameter].isScalar(launch.bindings[parameter].bytes.size());
}

/// The usual sizes need no call.
uint64_t integerAt(const std::byte* bytes, size_t size) {
  uint64_t value = 0;
  switch (size) {
    case 4: std::memcpy(&value, bytes, 4); break;
    case 8: std::memcpy(&value, bytes, 8); break;
    default: std::memcpy(&value, bytes, size);
  }
  return value;
}

ByteRange addressesOf(const backend::BoundParameter& bound, const backend::Span& span) {
  const ByteRange range = within(bound, span);
  return {bound.address + range.begin, bound.address + range.end};
}

/// The addresses that a launch can reach through a parameter in device memory.
struct Reach {
  size_t parameter = 0;
  ByteRange used;
  ByteRange written;
};

void findOverlaps(const Kernel& kernel, const Launch& launch, std::span<const Reach> reaches, Variant& exact) {
  for (const Reach& writer : reaches) {
    if (!kernel.uses[writer.parameter].written) continue;
    const backend::BoundParameter& target = launch.bindings[writer.parameter].bound;
    for (const Reach& other : reaches) {
      if (&other == &writer || !writer.written.overlaps(other.used)) continue;
      const backend::BoundParameter& bound = launch.bindings[other.parameter].bound;
      exact.bindings[writer.parameter].apart = exact.bindings[other.parameter].apart = false;
      exact.bindings[other.parameter].inPlace |=
          !kernel.uses[other.parameter].written && bound.address + bound.start == target.address + target.start;
    }
  }
}

void findGridFacts(const Kernel& kernel, const Launch& launch, const Tuning& tuning, Variant& exact) {
  const backend::Size3 groups = launch.groups();
  const bool isFlat = launch.group[1] == 1 && launch.group[2] == 1;
  exact.group = launch.group;
  exact.rows = isFlat || (launch.group[0] % 32 == 0 && launch.threads[0] % 32 == 0);
  exact.wholeSimdgroups = backend::volume(launch.group) % 32 == 0;
  exact.threads = launch.threads;
  for (size_t axis = 0; axis < 3; ++axis) exact.even[axis] = launch.threads[axis] % launch.group[axis] == 0;
  exact.modest = std::ranges::max(launch.threads) < Variant::kModestThreads &&
                 backend::largestPiece(groups, backend::volume(launch.group)) == groups;
  const auto suits = [&](uint32_t merged) {
    return groups[0] % merged == 0 &&
           (tuning.ignoresSizes || backend::volume(launch.threads) / merged >= kThreadsToFillGpu);
  };
  exact.mostMerged = tuning.mergesGroups ? kMostMerged : 1;
  while (exact.mostMerged > 1 && !suits(exact.mostMerged)) exact.mostMerged /= 2;

  exact.residentGroups = exact.multiprocessors = 0;
  exact.leastGroups = {};
  if (tuning.multiprocessors == 0 || !exact.modest) return;
  // Only a loop can repay sharing. The counts are coarse, since each makes a variant where the grid keeps changing.
  if (kernel.extents.stretches.size() > 1) {
    exact.multiprocessors = tuning.multiprocessors;
    for (size_t axis = 0; axis < 3; ++axis)
      exact.leastGroups[axis] = groups[axis] >= 64 ? 64 : groups[axis] >= 8 ? 8 : 1;
  }
  const uint64_t resident = (backend::volume(groups) + tuning.multiprocessors - 1) / tuning.multiprocessors;
  if (resident * std::max<uint64_t>(backend::volume(launch.group), 32) <= kHalfOfMultiprocessor)
    exact.residentGroups = resident;
}

bool covers(const BindingFacts& variant, const BindingFacts& exact) {
  return implies(variant.aligned, exact.aligned) && implies(variant.fits, exact.fits) &&
         implies(variant.apart, exact.apart) && implies(exact.inPlace, variant.inPlace) &&
         implies(variant.streaming, exact.streaming);
}

/// The least length speaks of the bindings that do not fit, so those must be the same.
bool hasRoomOf(const Variant& variant, const Variant& exact) {
  return variant.leastThreadgroupBytes == 0 ||
         (variant.leastThreadgroupBytes <= exact.leastThreadgroupBytes &&
          std::ranges::equal(variant.bindings, exact.bindings, {}, &BindingFacts::fits, &BindingFacts::fits));
}

bool covers(const FieldFacts& variant, const FieldFacts& exact) {
  return variant.folded ? variant == exact : variant.zeros <= exact.zeros;
}

}  // namespace

void readFields(const Kernel& kernel, const Launch& launch, std::vector<backend::FieldValue>& values) {
  values.resize(kernel.fields.size());
  for (size_t index = 0; index < values.size(); ++index) {
    const backend::Field& field = kernel.fields[index];
    const bool isKnown = isScalar(kernel, launch, field.parameter);
    values[index] = {isKnown ? integerAt(&launch.bindings[field.parameter].bytes[field.offset], field.size) : 0,
                     isKnown};
  }
}

ByteRange within(const backend::BoundParameter& bound, const backend::Span& span) {
  if (span.empty()) return {};
  const auto place = [&](int64_t offset) {
    return static_cast<uint64_t>(
        std::clamp<int64_t>(static_cast<int64_t>(bound.start) + offset, 0, static_cast<int64_t>(bound.length)));
  };
  return {place(span.begin), place(span.end)};
}

void findBindingFacts(const Kernel& kernel, const Launch& launch, std::span<const Extent> extents, const Tuning& tuning,
                      Variant& exact) {
  thread_local std::vector<Reach> reaches;  // kept for its memory
  reaches.clear();
  exact.check = launch.check;
  exact.states.resize(kernel.states.size());
  for (size_t index = 0; index < kernel.states.size(); ++index)
    std::memcpy(&exact.states[index], launch.bindings[kernel.states[index]].bytes.data(), sizeof(uint64_t));
  exact.bindings.assign(kernel.uses.size(), {});
  uint64_t leastThreadgroupBytes = UINT64_MAX;
  for (size_t parameter = 0; parameter < kernel.uses.size(); ++parameter) {
    BindingFacts& facts = exact.bindings[parameter];
    facts.scalar = isScalar(kernel, launch, parameter);
    if (facts.scalar || !kernel.uses[parameter].used()) continue;
    const backend::BoundParameter& bound = launch.bindings[parameter].bound;
    const backend::Span& used = extents[parameter].used;
    facts.fits =
        launch.check != Check::off && (used.empty() || within(bound, used).size() == uint64_t(used.end - used.begin));
    if (kernel.signature.parameters[parameter].space == msl::Space::threadgroup) {
      if (!facts.fits) leastThreadgroupBytes = std::min<uint64_t>(leastThreadgroupBytes, bound.length);
      continue;
    }
    reaches.push_back({parameter, addressesOf(bound, used), addressesOf(bound, extents[parameter].written)});
    facts.marked = bound.marks != 0;
    facts.aligned = (bound.address | bound.start) % 16 == 0;
    facts.apart = true;
    facts.isLong = tuning.streamsStores && bound.length >= kLongBuffer;
  }
  // Rounded down, so that lengths which follow a size make few variants.
  exact.leastThreadgroupBytes =
      leastThreadgroupBytes == UINT64_MAX || launch.check == Check::off ? 0 : leastThreadgroupBytes & -kThreadgroupStep;
  findOverlaps(kernel, launch, reaches, exact);

  const bool isHuge = backend::volume(launch.threads) >= kStreamingBytes / 16;
  for (size_t parameter = 0; tuning.streamsStores && parameter < kernel.uses.size(); ++parameter) {
    const uint64_t written = within(launch.bindings[parameter].bound, extents[parameter].written).size();
    exact.bindings[parameter].streaming = exact.bindings[parameter].apart && !kernel.uses[parameter].read &&
                                          (tuning.ignoresSizes || (isHuge && written >= kStreamingBytes));
  }
}

void findSizeFacts(const Kernel& kernel, const Launch& launch, std::span<const backend::FieldValue> fields,
                   const Tuning& tuning, Variant& exact) {
  findGridFacts(kernel, launch, tuning, exact);
  exact.fields.clear();
  for (const auto& [value, isKnown] : fields) {
    const auto zeros = static_cast<uint8_t>(std::min<int>(std::countr_zero(value), backend::kMostKnownZeros));
    exact.fields.push_back(isKnown ? FieldFacts{true, zeros, value} : FieldFacts{});
  }
}

bool areKin(const Variant& one, const Variant& other) {
  return one.check == other.check && one.isQuick == other.isQuick && one.findsNans == other.findsNans &&
         one.countsWork == other.countsWork && one.strays == other.strays && one.suppressed == other.suppressed &&
         one.states == other.states && one.wholeSimdgroups == other.wholeSimdgroups &&
         std::ranges::equal(one.bindings, other.bindings, [](const BindingFacts& left, const BindingFacts& right) {
           return left.scalar == right.scalar && left.marked == right.marked;
         });
}

bool covers(const Variant& variant, const Variant& exact) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (!implies(variant.group[axis] != 0, variant.group[axis] == exact.group[axis]) ||
        !implies(variant.threads[axis] != 0, variant.threads[axis] == exact.threads[axis]) ||
        !implies(variant.even[axis], exact.even[axis]) || variant.leastGroups[axis] > exact.leastGroups[axis])
      return false;
  }
  const auto each = [](const auto& promised, const auto& fact) { return covers(promised, fact); };
  return implies(variant.rows, exact.rows) && implies(variant.modest, exact.modest) && hasRoomOf(variant, exact) &&
         variant.mostMerged <= exact.mostMerged && std::ranges::equal(variant.fields, exact.fields, each) &&
         std::ranges::equal(variant.bindings, exact.bindings, each) && areKin(variant, exact);
}

unsigned strengthOf(const Variant& variant) {
  const auto worth = [](bool isPromised, unsigned weight) { return isPromised ? weight : 0; };
  unsigned strength =
      worth(variant.group[0] != 0, 256) + worth(variant.rows, 4) + worth(variant.modest, 4) + variant.mostMerged;
  for (size_t axis = 0; axis < 3; ++axis)
    strength += worth(variant.threads[axis] != 0, 2) + worth(variant.even[axis], 4) +
                std::bit_width(variant.leastGroups[axis]) / 3;
  for (const BindingFacts& facts : variant.bindings) {
    strength += worth(facts.fits, 16) + worth(facts.aligned, 16) + worth(facts.apart, 8) + worth(!facts.inPlace, 1) +
                worth(facts.streaming, 4);
  }
  for (const FieldFacts& facts : variant.fields) strength += facts.zeros + worth(facts.folded, 4);
  return strength;
}

uint64_t hashOf(const Variant& variant) {
  static_assert(sizeof(BindingFacts) == sizeof(uint64_t));
  uint64_t hash = static_cast<uint64_t>(variant.check) << 8 | static_cast<uint64_t>(variant.strays);
  const auto mix = [&](uint64_t word) { hash = std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29); };
  mix(variant.leastThreadgroupBytes);
  for (const uint64_t state : variant.states) mix(state);
  for (size_t axis = 0; axis < 3; ++axis) {
    mix(uint64_t{variant.threads[axis]} << 32 | variant.leastGroups[axis] << 20 | variant.group[axis] << 8 |
        variant.mostMerged << 1 | (variant.even[axis] ? 1 : 0));
  }
  for (const BindingFacts& facts : variant.bindings) mix(std::bit_cast<uint64_t>(facts));
  for (const FieldFacts& facts : variant.fields) mix(facts.folded ? facts.value : ~uint64_t{facts.zeros});
  return hash;
}

Variant withoutValues(Variant variant) {
  variant.residentGroups = variant.multiprocessors = variant.leastThreadgroupBytes = 0;
  variant.threads = variant.leastGroups = {};
  for (FieldFacts& facts : variant.fields) facts = {.zeros = facts.zeros};
  return variant;
}

Variant joined(Variant one, const Variant& other) {
  one.rows &= other.rows;
  one.modest &= other.modest;
  one.mostMerged = std::min(one.mostMerged, other.mostMerged);
  for (size_t axis = 0; axis < 3; ++axis) one.even[axis] &= other.even[axis];
  for (size_t index = 0; index < one.fields.size(); ++index)
    one.fields[index].zeros = std::min(one.fields[index].zeros, other.fields[index].zeros);
  for (size_t index = 0; index < one.bindings.size(); ++index) {
    BindingFacts& facts = one.bindings[index];
    facts.aligned &= other.bindings[index].aligned;
    facts.fits &= other.bindings[index].fits;
    facts.apart &= other.bindings[index].apart;
    facts.inPlace |= other.bindings[index].inPlace;
    facts.streaming &= other.bindings[index].streaming;
  }
  return one;
}

Variant withoutPromises(Variant variant) {
  variant = withoutValues(std::move(variant));
  variant.even = {};
  variant.modest = false;
  variant.mostMerged = 1;
  std::ranges::fill(variant.fields, FieldFacts{});
  for (BindingFacts& facts : variant.bindings)
    facts = {.scalar = facts.scalar, .marked = facts.marked, .inPlace = facts.inPlace};
  return variant;
}

Variant withoutShape(Variant variant) {
  variant = withoutPromises(std::move(variant));
  variant.group = {};
  return variant;
}

}  // namespace smelt::runtime
