// What the compiler makes of a kernel, at its two stages. No LLVM types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abi/launch.hpp"
#include "abi/probes.hpp"

namespace smelt::backend {

/// What the optimised kernel does with one of its parameters.
struct ParameterUse {
  bool read = false;
  bool written = false;   // also set when the pointer escapes to memory
  bool optional = false;  // only a faithful kernel uses it, so it need not be bound
  /// Nonzero if the kernel only reads fixed places in the first so many bytes. Values from setBytes then travel in the
  /// argument block and need no device memory.
  uint32_t scalarBytes = 0;
  std::vector<uint8_t> integerMask;  // 0xFF for each of those bytes that is read as an integer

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
  /// It was not simplified, so it makes every access that its source does, and it runs under the sanitizer.
  bool isFaithful = false;
  /// A list, in words, of the function constants that it reads and that had no value. They are zero.
  std::string unsetConstants;
  /// Its faithful twin, if it was made under Check::all.
  std::shared_ptr<const Kernel> faithful;
};

/// What a compile may take for granted about one parameter's binding.
struct BindingFacts {
  bool scalar = false;     // its bytes are in the argument block
  bool aligned = false;    // to 16 bytes
  bool streaming = false;  // too large to stay in a cache
  bool offset = false;     // it may start inside its buffer, whose earlier bytes a kernel may use too
  bool inPlace = false;    // the kernel writes through another parameter that has the same address
  // Only in an exact variant.
  uint64_t start = 0;
  uint64_t length = 0;
  std::string integers;  // a scalar's bytes, with zeros where ParameterUse::integerMask has them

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

/// What a compile may take for granted about the launches that will use it.
struct Variant {
  Check check = Check::bounds;
  bool findsNans = false;              // only in a faithful kernel
  Size3 group{};                       // zeros: any shape
  Size3 threads{};                     // zeros: any grid
  bool ragged = true;                  // there may be smaller edge groups
  bool rows = false;                   // each SIMD-group lies within one row of its threadgroup
  bool wholeSimdgroups = false;        // a threadgroup of the full size has a multiple of 32 threads
  bool disjoint = false;               // no written buffer overlaps another binding
  uint32_t mostMerged = 1;             // neighbouring threadgroups that may run as one; divides their count along x
  std::vector<BindingFacts> bindings;  // by parameter; may be empty
  Strays strays = Strays::doubt;
  std::vector<std::string> suppressed;  // patterns for the places whose stray accesses are not reported

  /// It serves one launch: sizes and integer arguments are constants.
  bool isExact() const { return threads[0] != 0; }
  BindingFacts binding(size_t parameter) const {
    return parameter < bindings.size() ? bindings[parameter] : BindingFacts{};
  }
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
};

/// Code for one device and one variant.
struct Binary {
  static constexpr const char* kEntry = "smelt_kernel";

  std::string code;  // PTX, or an x86-64 object file
  std::vector<Site> sites;
  std::vector<Object> objects;  // the parameters first, in their order
  // If a site is doubted: the parameters whose data a rehearsal needs unchanged.
  std::vector<uint32_t> steering;  // it decides an address, a branch or a select
  std::vector<uint32_t> scaling;   // it multiplies a value that may be stray
  /// CUDA: a block runs this many neighbouring threadgroups along x. It divides their count.
  uint32_t mergedGroups = 1;
  /// CUDA: it has a loop with no small bound, which polls Status::stop.
  bool mayRunLong = true;
  /// Threads are numbered by the size of their own threadgroup, and not by the dispatched size.
  bool packsEdgeGroups = false;
  /// Threadgroup memory is one block: the kernel's own variables, then what the host binds.
  uint32_t staticThreadgroupBytes = 0;
  // CPU only.
  uint64_t stackBytes = 0;  // of one SIMD-group
  bool hasBarriers = false;
  bool sweepsRows = false;  // best run row by row across threadgroups
  Instrumentation instrumentation;
};

enum class Output : uint8_t {
  code,      // what Device::load takes
  assembly,  // PTX or x86-64 text
  llvm,      // the optimised IR, as text
};

struct Target {
  enum class Kind : uint8_t { cpu, cuda };
  Kind kind = Kind::cpu;
  std::string processor;  // "sm_90", "znver4"; for the CPU, empty means this machine's
};

}  // namespace smelt::backend
