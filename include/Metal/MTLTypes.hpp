#pragma once

#include "../Foundation/Foundation.hpp"

namespace MTL4 {

class Compiler;

}  // namespace MTL4

namespace MTL {

class ArgumentEncoder;
class Buffer;
class CommandBuffer;
class CommandQueue;
class Device;
class Heap;
class SamplerState;
class Texture;
class TextureDescriptor;

using GPUAddress = std::uint64_t;
/// Nanoseconds.
using Timestamp = std::uint64_t;

struct Size {
  Size() = default;
  constexpr Size(NS::UInteger x, NS::UInteger y, NS::UInteger z) : width(x), height(y), depth(z) {}
  static constexpr Size Make(NS::UInteger x, NS::UInteger y, NS::UInteger z) { return {x, y, z}; }

  NS::UInteger width;
  NS::UInteger height;
  NS::UInteger depth;
};

struct Origin {
  Origin() = default;
  constexpr Origin(NS::UInteger first, NS::UInteger second, NS::UInteger third) : x(first), y(second), z(third) {}
  static constexpr Origin Make(NS::UInteger x, NS::UInteger y, NS::UInteger z) { return {x, y, z}; }

  NS::UInteger x;
  NS::UInteger y;
  NS::UInteger z;
};

struct Region {
  Region() = default;
  constexpr Region(NS::UInteger x, NS::UInteger width) : Region(x, 0, width, 1) {}
  constexpr Region(NS::UInteger x, NS::UInteger y, NS::UInteger width, NS::UInteger height)
      : Region(x, y, 0, width, height, 1) {}
  constexpr Region(NS::UInteger x, NS::UInteger y, NS::UInteger z, NS::UInteger width, NS::UInteger height,
                   NS::UInteger depth)
      : origin(x, y, z), size(width, height, depth) {}
  // Programs write these in braces, as they do in C.
  constexpr Region(Origin first, Size extent) : origin(first), size(extent) {}
  static constexpr Region Make1D(NS::UInteger x, NS::UInteger width) { return Region(x, width); }
  static constexpr Region Make2D(NS::UInteger x, NS::UInteger y, NS::UInteger width, NS::UInteger height) {
    return {x, y, width, height};
  }
  static constexpr Region Make3D(NS::UInteger x, NS::UInteger y, NS::UInteger z, NS::UInteger width,
                                 NS::UInteger height, NS::UInteger depth) {
    return {x, y, z, width, height, depth};
  }

  Origin origin;
  Size size;
};

struct ResourceID {
  std::uint64_t _impl;
};

struct SizeAndAlign {
  NS::UInteger size;
  NS::UInteger align;
};

}  // namespace MTL
