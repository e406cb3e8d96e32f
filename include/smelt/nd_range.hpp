// Launches a kernel body over a range of 1 to 6 dimensions, on the metal-cpp API alone. Bad arguments are thrown as
// std::invalid_argument, and a body that does not compile as std::runtime_error.
#pragma once

#include <Metal/Metal.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace smelt {

/// One number for each dimension. The last varies fastest.
using Extents = std::vector<std::uint64_t>;

/// Element types that C++17 lacks.
struct Half {
  std::uint16_t bits;
};
struct BFloat {
  std::uint16_t bits;
};

/// A view of a buffer. T is const if the body only reads it.
template <class T>
struct NdArray {
  MTL::Buffer* buffer;
  Extents shape;
  Extents strides = {};      // in elements; empty for row-major
  std::uint64_t offset = 0;  // in elements
};

/// An NdArray or a scalar. It takes its type in the body from its type here.
class NdArgument {
 public:
  template <class T>
  NdArgument(const NdArray<T>& array)
      : type_(typeName<std::remove_const_t<T>>()),
        elementBytes_(sizeof(T)),
        isConst_(std::is_const_v<T>),
        array_{array.buffer, array.shape, array.strides, array.offset} {}
  template <class T>
  NdArgument(const T& value) : type_(typeName<T>()), scalar_(reinterpret_cast<const char*>(&value), sizeof value) {}

 private:
  friend class NdLaunch;

  template <class T>
  static constexpr const char* typeName() {
    if constexpr (std::is_same_v<T, float>) {
      return "float";
    } else if constexpr (std::is_same_v<T, Half>) {
      return "half";
    } else if constexpr (std::is_same_v<T, BFloat>) {
      return "bfloat";
    } else if constexpr (std::is_same_v<T, bool>) {
      return "bool";
    } else {
      static_assert(std::is_integral_v<T>, "the type must be float, Half, BFloat, bool or an integer");
      const char* name = sizeof(T) == 1 ? "uchar" : sizeof(T) == 2 ? "ushort" : sizeof(T) == 4 ? "uint" : "ulong";
      return name + std::is_signed_v<T>;
    }
  }

  const char* type_;
  size_t elementBytes_ = 0;
  bool isConst_ = false;
  NdArray<void> array_{};
  std::string scalar_;
};

/// A body in the Metal Shading Language over the indices i, j, k, l, m and n. It is compiled when first launched with
/// each combination of argument types. Copies share the results, on any thread.
class NdKernel {
 public:
  /// `name` is the kernel's name in messages and traces.
  NdKernel(MTL::Device* device, const std::string& name, const std::vector<std::string>& parameters,
           const std::string& body);

  /// Runs the body once for each index in `range`. `group` gives the threadgroup's size along the last one to three
  /// dimensions; if empty, one is chosen.
  void launch(MTL::ComputeCommandEncoder* encoder, const Extents& range, const std::vector<NdArgument>& arguments,
              const Extents& group = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace smelt
