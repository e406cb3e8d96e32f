// Apple's layout of an 8x8 matrix over 32 lanes. Each lane holds two neighbouring elements of one row.
#pragma once

namespace smelt::passes {

/// The bits of a lane's number that give its row, and those that give its pair of columns.
constexpr unsigned kMatrixRowBits = 0b10110;
constexpr unsigned kMatrixPairBits = 0b01001;

constexpr unsigned matrixLane(unsigned row, unsigned pair) {
  return (row & 4) << 2 | (row & 3) << 1 | (pair & 2) << 2 | (pair & 1);
}

}  // namespace smelt::passes
