// What the front end tells the host about a kernel. No LLVM types.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace smelt::msl {

constexpr unsigned kMaxBufferSlots = 31;
constexpr unsigned kMaxThreadgroupSlots = 31;
constexpr unsigned kMaxTextureSlots = 128;
constexpr unsigned kMaxSamplerSlots = 16;
constexpr unsigned kMaxThreadsPerThreadgroup = 1024;

enum class Space : uint8_t { thread, device, constant, threadgroup };

constexpr const char* spelling(Space space) {
  constexpr const char* kNames[] = {"thread", "device", "constant", "threadgroup"};
  return kNames[static_cast<unsigned>(space)];
}

/// Each numbers its slots apart. They are in the order of MTL::BindingType.
enum class Table : uint8_t { buffer, threadgroup, texture, sampler };

/// As its attribute is spelt.
constexpr const char* spelling(Table table) {
  constexpr const char* kNames[] = {"buffer", "threadgroup", "texture", "sampler"};
  return kNames[static_cast<unsigned>(table)];
}

enum class Handle : uint8_t { none, texture, sampler, tensor };

struct TextureDeclaration {
  uint8_t type = 0;  // a backend::TextureType
  bool isDepth = false;
  bool isReadable = false;
  bool isWritable = false;
};

struct TensorDeclaration {
  static constexpr int64_t kDynamic = -1;

  // As MSL spells them.
  std::string element;
  std::string index;
  std::vector<int64_t> extents;
  bool isWritable = false;
};

/// The type that a parameter points to, or that a texture, a sampler, a tensor or a function constant has.
struct ValueType {
  std::string name;    // as MSL spells it: "float4", "Params"
  std::string scalar;  // "float" for float4 and atomic_float; empty for a struct
  uint32_t components = 1;
  uint64_t size = 0;
  uint64_t alignment = 1;
  int32_t structure = -1;  // in Signature::structures, for one that the program defines
  Handle handle = Handle::none;
  TextureDeclaration texture;
  TensorDeclaration tensor;

  bool isWritableHandle() const { return texture.isWritable || tensor.isWritable; }
};

/// A structure's member. Each pointer, scalar, vector and matrix inside it has an id, as argument encoders count them.
struct Member {
  std::string name;
  uint64_t id = 0;  // the first
  uint64_t offset = 0;
  uint64_t count = 0;  // of an array's elements; zero for no array
  ValueType type;      // of an element, or of what it points to
  bool isPointer = false;
  bool isConst = false;
  bool isBitField = false;

  uint64_t stride() const { return isPointer ? sizeof(uint64_t) : type.size; }
};

struct Structure {
  std::vector<Member> members;
  uint64_t idCount = 0;
};

/// A parameter that the host binds. To compiled code each is a pointer: a texture's or tensor's is to its data, and
/// that of a sampler or an array is to handles.
struct Parameter {
  std::string name;
  Space space = Space::device;
  uint32_t slot = 0;
  ValueType type;
  bool isReference = false;
  bool isConst = false;
  Handle handle = Handle::none;  // none for a buffer, whatever that holds
  uint32_t count = 0;            // of an array of textures or samplers; zero for no array
  int32_t layoutOf = -1;         // the texture or tensor whose backend::TextureLayout or TensorLayout this points to

  Table table() const {
    if (handle == Handle::texture) return Table::texture;
    if (handle == Handle::sampler) return Table::sampler;
    return space == Space::threadgroup ? Table::threadgroup : Table::buffer;
  }
  bool isTexture() const { return handle == Handle::texture && count == 0; }
  bool isTensor() const { return handle == Handle::tensor; }
  bool hasLayout() const { return isTexture() || isTensor(); }
  bool isLayout() const { return layoutOf >= 0; }
};

struct FunctionConstant {
  std::string name;
  uint32_t index = 0;
  ValueType type;
};

/// An input with an attribute such as [[thread_position_in_grid]].
struct PositionInput {
  std::string name;
  std::string attribute;
  uint32_t components = 1;
  uint32_t bits = 32;  // of each
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<FunctionConstant> constants;  // those the kernel can reach
  uint32_t maxThreads = kMaxThreadsPerThreadgroup;
  std::vector<Structure> structures;  // those that the parameters reach
  std::vector<PositionInput> positions;

  /// As compiled code has them: after the declared parameters comes one for each layout.
  Signature withLayouts() const {
    Signature all = *this;
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (!parameters[index].hasLayout()) continue;
      all.parameters.push_back({.name = parameters[index].name,
                                .space = Space::constant,
                                .slot = parameters[index].slot,
                                .type = {.alignment = sizeof(uint64_t)},
                                .layoutOf = static_cast<int32_t>(index)});
    }
    return all;
  }

  const Structure* structureOf(const ValueType& type) const {
    return type.structure < 0 ? nullptr : &structures[type.structure];
  }
  uint64_t idsOfElement(const Member& member) const {
    return member.isPointer || member.type.structure < 0 ? 1 : structureOf(member.type)->idCount;
  }
  uint64_t idsOf(const Member& member) const { return idsOfElement(member) * std::max<uint64_t>(member.count, 1); }
};

}  // namespace smelt::msl
