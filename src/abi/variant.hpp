// What a compile may take for granted about the launches that will use it. A default member promises nothing.
#pragma once

#include <string>
#include <vector>

#include "abi/launch.hpp"

namespace smelt::backend {

constexpr uint8_t kMostKnownZeros = 4;

/// About one of Kernel::fields.
struct FieldFacts {
  bool folded = false;
  uint8_t zeros = 0;   // so many low bits are, up to kMostKnownZeros
  uint64_t value = 0;  // if it is folded

  auto operator<=>(const FieldFacts&) const = default;
};

/// About one parameter's binding. Offsets, lengths and addresses are never among these.
struct BindingFacts {
  bool scalar = false;   // its bytes are in the argument block
  bool marked = false;   // writes to it are noted in BoundParameter::marks
  bool aligned = false;  // to 16 bytes
  bool fits = false;     // its extent lies within its buffer, so it needs no bounds checks
  bool apart = false;    // no byte that it shares with another binding is written
  bool inPlace = false;  // the kernel may write through another parameter that has the same address
  // These two only steer the choice of instructions.
  bool streaming = false;  // too much is written to stay in a cache
  bool isLong = false;     // few accesses are near its end

  auto operator<=>(const BindingFacts&) const = default;
};

/// What code does about a stray read whose value may yet be discarded.
enum class Strays : uint8_t {
  doubt,     // it reports the read, and the host finds out by a rehearsal
  follow,    // it follows the value
  rehearse,  // likewise, but it writes to no buffer, so it can repeat a launch
  /// Likewise, for a launch whose data has changed since: no factor that comes from memory counts as 0.
  rehearseWithoutData,
};

struct Variant {
  /// A modest grid has fewer threads than this along each axis, and is one launch on a GPU.
  static constexpr uint32_t kModestThreads = 1U << 30;

  Check check = Check::bounds;
  bool isQuick = false;     // made in as little time as can be; the CPU interprets it
  bool findsNans = false;   // only in a faithful kernel
  bool countsWork = false;  // likewise
  Strays strays = Strays::doubt;
  std::vector<std::string> suppressed;  // patterns for the places whose stray accesses are not reported

  Size3 group{};                 // zeros: any shape
  bool rows = false;             // each SIMD-group lies within one row of its threadgroup
  bool wholeSimdgroups = false;  // a threadgroup of the full size has a multiple of 32 threads
  Size3 threads{};               // zero: any number along that axis
  std::array<bool, 3> even{};    // there are no smaller edge groups along that axis
  bool modest = false;
  uint32_t mostMerged = 1;  // neighbouring threadgroups that may run as one; divides their count along x
  /// If the grid is known and leaves a GPU half empty: the threadgroups that each multiprocessor gets.
  uint32_t residentGroups = 0;
  /// With these two, a GPU's compiler weighs running threadgroups as one. No result depends on them.
  uint32_t multiprocessors = 0;
  Size3 leastGroups{};
  /// Each binding of threadgroup memory that does not fit has at least so many bytes, which proves most of its
  /// accesses.
  uint32_t leastThreadgroupBytes = 0;

  std::vector<BindingFacts> bindings;  // by parameter; may be empty
  std::vector<FieldFacts> fields;      // may be empty
  std::vector<uint64_t> states;        // of Kernel::states; may be empty

  bool isRagged() const { return !even[0] || !even[1] || !even[2]; }
  /// Zero if it is not known.
  uint32_t groups(size_t axis) const { return threads[axis] == 0 ? 0 : (threads[axis] - 1) / group[axis] + 1; }
  BindingFacts binding(size_t parameter) const {
    return parameter < bindings.size() ? bindings[parameter] : BindingFacts{};
  }
  FieldFacts field(size_t index) const { return index < fields.size() ? fields[index] : FieldFacts{}; }
  auto operator<=>(const Variant&) const = default;
};

}  // namespace smelt::backend
