// What quick code on a GPU tells the function that makes its checked accesses. It lies in the thread's own memory.
#pragma once

#include "abi/abi.hpp"

namespace smelt::cuda {

constexpr unsigned kWidestAccess = 16;  // bytes

struct Transfer {
  alignas(kWidestAccess) unsigned char data[kWidestAccess];
  const backend::ArgumentHeader* header;
  unsigned char* base;
  backend::U64 length;
  backend::U32 thread;
  backend::U32 object;
};

/// Added to the size of an access.
constexpr backend::U32 kWrites = 1U << 31;

}  // namespace smelt::cuda
