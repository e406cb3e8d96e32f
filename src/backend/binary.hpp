// What the compiler makes of a kernel, at its two stages. No LLVM types.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/launch.hpp"

namespace smelt::backend {

/// What the optimised kernel does with one of its parameters.
struct ParameterUse {
  bool read = false;
  bool written = false;  // also set when the pointer escapes to memory
  /// Nonzero if the kernel only reads fixed places in the first so many bytes. Values from setBytes then travel in the
  /// argument block and need no device memory.
  uint32_t scalarBytes = 0;

  bool used() const { return read || written; }
  bool isScalar(size_t boundBytes) const { return scalarBytes != 0 && boundBytes >= scalarBytes; }
};

/// A kernel with its function constants applied, inlined and simplified. The same for every device.
struct Kernel {
  msl::Signature signature;
  std::vector<ParameterUse> uses;  // one for each of signature.parameters
  uint32_t staticThreadgroupBytes = 0;
  /// It reads pointers from memory, so it may touch any buffer whose address the host has taken or bound.
  bool followsPointers = false;
  std::string bitcode;
};

/// What a compile may take for granted about the launches that will use it.
struct Variant {
  Check check = Check::bounds;
  Size3 group{};                // zeros: any shape
  bool ragged = true;           // there may be smaller edge groups
  bool rows = false;            // each SIMD-group of a whole threadgroup lies within one row
  bool disjoint = false;        // no written buffer overlaps another binding
  uint32_t scalarSlots = 0;     // bit per slot: passed in the argument block
  uint32_t alignedSlots = 0;    // bit per slot: 16-byte aligned
  uint32_t streamingSlots = 0;  // bit per slot: too large to stay in a cache

  // Set only when the variant serves one exact launch.
  Size3 threads{};
  std::map<uint32_t, std::string> scalars;  // by slot
  std::map<uint32_t, uint64_t> lengths;     // by parameter

  bool isExact() const { return threads[0] != 0; }
  auto operator<=>(const Variant&) const = default;
};

/// A place in the user's source that can make a report.
struct Site {
  enum class Kind : uint8_t { read, write, assertion, logSigned, logUnsigned, logFloat, logString, logMessage };
  Kind kind = Kind::read;
  std::string place;  // file:line:column
  std::string text;   // an assertion's condition, a log message's format or string argument
};

/// Memory that an access was traced to.
struct Object {
  enum class Kind : uint8_t { parameter, threadgroup, thread, constant, liveBuffer };
  Kind kind = Kind::parameter;
  std::string name;
  uint32_t parameter = 0;  // index into Signature::parameters
};

/// Code for one device and one variant.
struct Binary {
  static constexpr const char* kEntry = "smelt_kernel";

  std::string code;  // PTX, or an x86-64 object file
  std::vector<Site> sites;
  std::vector<Object> objects;
  /// CUDA: a block runs this many neighbouring threadgroups along x. It divides their count.
  uint32_t mergedGroups = 1;
  // CPU only.
  uint32_t staticThreadgroupBytes = 0;
  uint64_t stackBytes = 0;  // of one SIMD-group
  bool hasBarriers = false;
  bool sweepsRows = false;  // best run row by row across threadgroups
};

struct Target {
  enum class Kind : uint8_t { cpu, cuda };
  Kind kind = Kind::cpu;
  std::string processor;  // "sm_90", "znver4"; for the CPU, empty means this machine's
};

}  // namespace smelt::backend
