#pragma once

#include "../Foundation/Foundation.hpp"

namespace MTL {

class ArgumentEncoder;
class Buffer;
class CommandBuffer;
class CommandQueue;
class Device;
class Heap;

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

struct SizeAndAlign {
  NS::UInteger size;
  NS::UInteger align;
};

}  // namespace MTL
