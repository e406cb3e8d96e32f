#include "runtime/memory/differences.hpp"

#include <immintrin.h>

#include <bit>
#include <cstring>

namespace smelt::runtime {
namespace {

// Each of these returns how many of the first bytes it has merged.

[[gnu::target("avx512bw")]] size_t mergeMasked(const std::byte* fresh, std::byte* twin, std::byte* target,
                                               size_t size) {
  size_t at = 0;
  for (; at + sizeof(__m512i) <= size; at += sizeof(__m512i)) {
    const __m512i bytes = _mm512_loadu_si512(fresh + at);
    const __mmask64 changed = _mm512_cmpneq_epi8_mask(bytes, _mm512_loadu_si512(twin + at));
    if (changed == 0) continue;
    _mm512_storeu_si512(twin + at, bytes);
    _mm512_mask_storeu_epi8(target + at, changed, bytes);
  }
  return at;
}

size_t mergeUnmasked(const std::byte* fresh, std::byte* twin, std::byte* target, size_t size) {
  constexpr unsigned kAll = 0xFFFF;
  const auto load = [](const std::byte* from) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)); };
  size_t at = 0;
  for (; at + sizeof(__m128i) <= size; at += sizeof(__m128i)) {
    unsigned changed = _mm_movemask_epi8(_mm_cmpeq_epi8(load(fresh + at), load(twin + at))) ^ kAll;
    if (changed == 0) continue;
    std::memcpy(twin + at, fresh + at, sizeof(__m128i));
    if (changed == kAll) {
      std::memcpy(target + at, fresh + at, sizeof(__m128i));
      continue;
    }
    for (; changed != 0; changed &= changed - 1) {
      const size_t byte = at + std::countr_zero(changed);
      target[byte] = fresh[byte];
    }
  }
  return at;
}

}  // namespace

ByteRange aroundDifferences(const std::byte* left, const std::byte* right, ByteRange range) {
  constexpr uint64_t kStep = 1024;
  const auto step = [&] { return std::min(kStep, range.size()); };
  const auto agreeAt = [&](uint64_t at) { return std::memcmp(left + at, right + at, step()) == 0; };
  while (!range.empty() && agreeAt(range.begin)) range.begin += step();
  while (!range.empty() && agreeAt(range.end - step())) range.end -= step();
  return range;
}

void findDifferences(const std::byte* left, const std::byte* right, ByteRange range, std::vector<ByteRange>& runs) {
  constexpr uint64_t kStep = 64;
  for (uint64_t at = range.begin; at < range.end;) {
    while (at + kStep <= range.end && std::memcmp(left + at, right + at, kStep) == 0) at += kStep;
    while (at < range.end && left[at] == right[at]) ++at;
    const uint64_t begin = at;
    while (at < range.end && left[at] != right[at]) ++at;
    if (at != begin) runs.push_back({begin, at});
  }
}

void mergeDifferences(const std::byte* fresh, std::byte* twin, std::byte* target, size_t size) {
  const auto merge = __builtin_cpu_supports("avx512bw") ? mergeMasked : mergeUnmasked;
  for (size_t at = merge(fresh, twin, target, size); at < size; ++at)
    if (fresh[at] != twin[at]) target[at] = twin[at] = fresh[at];
}

}  // namespace smelt::runtime
