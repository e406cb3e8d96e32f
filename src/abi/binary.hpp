// What the compiler makes of a kernel, at its two stages. No LLVM types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abi/bytecode.hpp"
#include "abi/extents.hpp"
#include "abi/probes.hpp"
#include "abi/variant.hpp"

namespace smelt::backend {

/// What the optimised kernel does with one of its parameters.
struct ParameterUse {
  bool read = false;
  bool written = false;   // also set when the pointer escapes to memory
  bool optional = false;  // only a faithful kernel uses it, so it need not be bound
  bool escapes = false;   // its pointer goes where accesses cannot be traced back to it
  bool polled = false;    // by atomic or volatile accesses, through which the kernel may talk to the host as it runs
  /// Nonzero if the kernel only reads fixed places in the first so many bytes. Values from setBytes then travel in the
  /// argument block and need no device memory.
  uint32_t scalarBytes = 0;

  bool used() const { return read || written; }
  bool isScalar(size_t boundBytes) const { return scalarBytes != 0 && boundBytes >= scalarBytes; }
};

/// An integer that a kernel reads from a scalar parameter.
struct Field {
  uint32_t parameter = 0;
  uint32_t offset = 0;
  uint32_t size = 0;

  auto operator<=>(const Field&) const = default;
};

/// A kernel with its function constants applied, mostly inlined, and simplified. The same for every device.
struct Kernel {
  msl::Signature signature;
  std::vector<ParameterUse> uses;  // one for each of signature.parameters
  std::vector<Field> fields;       // sorted
  /// The samplers and textures' layouts whose first word every variant takes for a constant.
  std::vector<uint32_t> states;
  ExtentFormula extents;  // empty in a faithful kernel
  uint32_t staticThreadgroupBytes = 0;
  /// It reads pointers from memory, so it may touch any buffer whose address the host has taken or bound.
  bool followsPointers = false;
  bool writesThroughPointers = false;
  std::string bitcode;
  uint64_t instructions = 0;  // in that
  /// It was not simplified, so it makes every access that its source does, and it runs under the sanitizer.
  bool isFaithful = false;
  /// A list, in words, of the function constants that it reads and that had no value. They are zero.
  std::string unsetConstants;
  /// Its faithful twin, if it was made under Check::all.
  std::shared_ptr<const Kernel> faithful;
};

/// A place in the user's source that can make a report.
struct Site {
  enum class Kind : uint8_t {
    read,
    write,
    assertion,
    misuse,
    texture,
    logSigned,
    logUnsigned,
    logFloat,
    logString,
    logMessage
  };
  Kind kind = Kind::read;
  std::string place;  // file:line:column
  std::string text;   // an assertion's condition, a misuse's action, a log message's format or string argument
};

/// Memory that an access was traced to.
struct Object {
  enum class Kind : uint8_t { parameter, threadgroup, thread, constant, liveBuffer };
  Kind kind = Kind::parameter;
  std::string name;
};

struct CpuCode {
  uint64_t stackBytes = 0;  // of one SIMD-group
  bool hasBarriers = false;
  bool sweepsRows = false;  // best run row by row across threadgroups
  bytecode::Program program;
};

struct CudaCode {
  /// A block runs so many neighbouring threadgroups.
  Size3 mergedGroups{1, 1, 1};
  /// A block's shared memory is these bytes, and then as much of one threadgroup's memory as the code still uses.
  uint32_t tileBytes = 0;
  uint32_t mostThreadgroupBytes = kMaxThreadgroupMemory;
  bool startsEarly = false;      // it may be launched while the kernel before it runs, and waits for that itself
  bool hasLongThreads = false;   // so that even a small launch may take long
  bool needsEvenSpread = false;  // crowding its blocks would cost it more than a late start
  /// If the driver may refuse the code, a plainer processor to compile for then. `wgmma` cannot spill its registers.
  std::string fallbackProcessor;

  uint32_t sharedBytes(uint32_t threadgroupBytes) const {
    return tileBytes + std::min(threadgroupBytes, mostThreadgroupBytes);
  }
};

/// Code for one device and one variant.
struct Binary {
  static constexpr const char* kEntry = "smelt_kernel";

  std::string kernelName;
  std::string code;  // PTX or a GPU's machine code, an x86-64 object file, or bytecode
  std::vector<Site> sites;
  std::vector<Object> objects;  // the parameters first, in their order
  bool doubts = false;          // a site may file a read that only a rehearsal can judge
  // Then these are the parameters whose data the rehearsal needs unchanged.
  std::vector<uint32_t> steering;  // it decides an address, a branch or a select
  std::vector<uint32_t> scaling;   // it multiplies a value that may be stray
  /// Threads are numbered by the size of their own threadgroup, and not by the dispatched size.
  bool packsEdgeGroups = false;
  /// Threadgroup memory is one block: the kernel's own variables, then what the host binds.
  uint32_t staticThreadgroupBytes = 0;
  // Each back end fills in its own, and its device reads it.
  CpuCode cpu;
  CudaCode cuda;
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
  bool hasLines = false;  // PTX says which line of source each instruction came from
};

}  // namespace smelt::backend
