#include "sanitizer/host/instructions.hpp"

namespace smelt::check {
namespace {

/// An instruction's mandatory prefix, in the order of VEX's field for it.
enum Prefix : uint8_t { kNone, k66, kF3, kF2 };

/// For an opcode that follows 0F.
unsigned widthOfMove(uint8_t opcode, Prefix prefix, unsigned vector) {
  switch (opcode) {
    case 0x10:
    case 0x11: return prefix == kF3 ? 4 : prefix == kF2 ? 8 : vector;  // movss, movsd, movups
    case 0x28:
    case 0x29: return vector;  // movaps
    case 0x6F:
    case 0x7F:
    case 0xE7: return prefix == kNone ? 8 : vector;  // movdqu and its kin
    case 0x7E: return prefix == kF3 ? 8 : 4;         // movq, movd
    case 0xD6: return 8;
    default: return 1;
  }
}

unsigned widthWithoutVex(const uint8_t* code) {
  Prefix prefix = kNone;
  for (; *code == 0x66 || *code == 0xF3 || *code == 0xF2; ++code)
    prefix = *code == 0x66 ? k66 : *code == 0xF3 ? kF3 : kF2;
  const bool hasRex = (*code & 0xF0) == 0x40;
  const bool isWide = hasRex && (*code & 8) != 0;
  code += hasRex;
  if (*code == 0x0F) return widthOfMove(code[1], prefix, 16);
  const bool isMove = *code == 0x89 || *code == 0x8B || *code == 0xC7;
  return !isMove ? 1 : isWide ? 8 : prefix == k66 ? 2 : 4;
}

}  // namespace

unsigned leastWidthOf(const uint8_t* instruction) {
  constexpr uint8_t kShortVex = 0xC5, kLongVex = 0xC4, kEvex = 0x62;
  const uint8_t* fields = instruction + 1;
  switch (*instruction) {
    case kShortVex: return widthOfMove(fields[1], Prefix(fields[0] & 3), 16 << (fields[0] >> 2 & 1));
    case kLongVex:
      return (fields[0] & 31) != 1 ? 1 : widthOfMove(fields[2], Prefix(fields[1] & 3), 16 << (fields[1] >> 2 & 1));
    case kEvex: {
      const bool isMasked = (fields[2] & 7) != 0;
      return (fields[0] & 7) != 1 || isMasked
                 ? 1
                 : widthOfMove(fields[3], Prefix(fields[1] & 3), 16 << (fields[2] >> 5 & 3));
    }
    default: return widthWithoutVex(instruction);
  }
}

}  // namespace smelt::check
