#include "sanitizer/host/instructions.hpp"

#include <gnu/libc-version.h>
#include <link.h>
#include <unwind.h>

#include <cstring>
#include <span>
#include <utility>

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

/// Unlike dladdr, this searches no symbols, and so is quick enough for every fault.
bool isInCLibrary(const uint8_t* instruction) {
  static const std::pair<uintptr_t, uintptr_t> code = [] {
    std::pair<uintptr_t, uintptr_t> segment;
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void* result) {
          for (const Elf64_Phdr& each : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
            const uintptr_t start = info->dlpi_addr + each.p_vaddr;
            if (each.p_type == PT_LOAD && reinterpret_cast<uintptr_t>(&gnu_get_libc_version) - start < each.p_memsz)
              *static_cast<decltype(segment)*>(result) = {start, each.p_memsz};
          }
          return 0;
        },
        &segment);
    return segment;
  }();
  return reinterpret_cast<uintptr_t>(instruction) - code.first < code.second;
}

/// The library has no symbols for its variants of these. One may jump into another that starts just after it.
bool isInCopy(const uint8_t* instruction) {
  constexpr uintptr_t kLongestPrologue = 256;
  const auto start = reinterpret_cast<uintptr_t>(_Unwind_FindEnclosingFunction(const_cast<uint8_t*>(instruction) + 1));
  return start - reinterpret_cast<uintptr_t>(&std::memmove) < kLongestPrologue ||
         start - reinterpret_cast<uintptr_t>(&std::memcpy) < kLongestPrologue;
}

}  // namespace

bool isLocked(const uint8_t* instruction) {
  constexpr uint8_t kLock = 0xF0, kExchangeByte = 0x86, kExchange = 0x87;
  instruction += *instruction == 0x66;
  instruction += (*instruction & 0xF0) == 0x40;
  return *instruction == kLock || *instruction == kExchangeByte || *instruction == kExchange;
}

unsigned overreachOf(const uint8_t* instruction) {
  constexpr unsigned kFourVectors = 256;
  return isInCLibrary(instruction) && !isInCopy(instruction) ? kFourVectors : 0;
}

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
