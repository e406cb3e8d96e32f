#pragma once

#include <cstddef>
#include <vector>

namespace smelt::metal {

void* allocateLent(size_t size);
void freeLent(void* memory, size_t size);

template <class Value>
struct LendingAllocator {
  using value_type = Value;

  Value* allocate(size_t count) { return static_cast<Value*>(allocateLent(count * sizeof(Value))); }
  void deallocate(Value* values, size_t count) { freeLent(values, count * sizeof(Value)); }
  bool operator==(const LendingAllocator&) const = default;
};

/// An object's bytes that the program gets a pointer to. The sanitizer sees a use of them once they are freed. They are
/// aligned for any vector type, as a short std::string is not.
using LentBytes = std::vector<char, LendingAllocator<char>>;

}  // namespace smelt::metal
