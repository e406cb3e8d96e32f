// Any library's array as Smelt sees it, through the buffer protocol or DLPack. Use these with the GIL.
#pragma once

#include "boundary.hpp"
#include "launch/memory.hpp"
#include "launch/parameters.hpp"

namespace smelt::python {

using launch::Device;
using launch::ElementType;
using launch::Memory;
using launch::TypeMismatch;

struct View {
  Memory memory;                      // from the first element to the end of the last
  const ElementType* type = nullptr;  // null for records, and for plain bytes
  uint64_t recordSize = 0;
  launch::Shape shape;
  std::vector<int64_t> strides;  // in elements; empty if they cannot be told so, or any is negative
  bool contiguous = true;        // in row-major order
  std::shared_ptr<void> loan;    // gives the array back to its library
};

/// smelt.Array: row-major, in Smelt's own memory.
struct DeviceArray {
  Device* device = nullptr;
  Memory memory;
  const ElementType* type = nullptr;  // null for plain bytes
  launch::Shape shape;
};

/// Nothing if the object is no array. Throws TypeMismatch if Metal has no type for its elements.
std::optional<View> viewOf(nb::handle object);
/// Also throws if it is no array.
View requireView(nb::handle object);
/// Throws Error unless the view is contiguous.
void checkContiguous(const View& view);

/// An object that has the buffer protocol and `__dlpack__`, and keeps `owner`, which is a DeviceArray, alive.
nb::object lend(nb::handle owner);
/// `__dlpack__` of a DeviceArray. It is a copy if `copy` is true, or if `dl_device` asks for a GPU's array on the CPU.
nb::object exportTensor(nb::handle owner, const nb::kwargs& options);
/// DLPack's type and number of the array's device.
std::pair<int, int> dlpackDevice(const DeviceArray& array);

/// Such as "numpy.ndarray".
std::string typeName(nb::handle object);

}  // namespace smelt::python
