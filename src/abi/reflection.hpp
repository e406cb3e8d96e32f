// What the front end tells the host about a kernel. No LLVM types.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace smelt::msl {

constexpr unsigned kMaxBufferSlots = 31;
constexpr unsigned kMaxThreadgroupSlots = 31;
constexpr unsigned kMaxThreadsPerThreadgroup = 1024;

enum class Space : uint8_t { thread, device, constant, threadgroup };

constexpr const char* spelling(Space space) {
  constexpr const char* kNames[] = {"thread", "device", "constant", "threadgroup"};
  return kNames[static_cast<unsigned>(space)];
}

/// The type that a parameter points to, or that a function constant has.
struct ValueType {
  std::string name;    // as MSL spells it: "float4", "Params"
  std::string scalar;  // "float" for float4 and atomic_float; empty for a struct
  uint32_t components = 1;
  uint64_t size = 0;
  uint64_t alignment = 1;
};

/// A parameter that the host binds: a buffer, or threadgroup memory.
struct Parameter {
  std::string name;
  Space space = Space::device;
  uint32_t slot = 0;
  ValueType type;
  bool isReference = false;
  bool isConst = false;
};

struct FunctionConstant {
  std::string name;
  uint32_t index = 0;
  ValueType type;
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<FunctionConstant> constants;  // those the kernel can reach
  uint32_t maxThreads = kMaxThreadsPerThreadgroup;
};

}  // namespace smelt::msl
