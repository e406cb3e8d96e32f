#pragma once

#include <cstdint>

namespace smelt::check {

/// How many bytes an x86-64 instruction is sure to access. That is 1 for all but the common moves.
unsigned leastWidthOf(const uint8_t* instruction);
/// Whether it is an atomic update.
bool isLocked(const uint8_t* instruction);
/// How far from the bytes that were asked for it may read. The C library searches and compares whole vectors.
unsigned overreachOf(const uint8_t* instruction);

}  // namespace smelt::check
