#include "random/program.hpp"

#include <fmt/core.h>

namespace smelt::test::generated {
namespace {

constexpr const char* kOpening = R"(
struct Params { uint count, width, small, large; };
constant uint squares[] = {0, 1, 4, 9, 16, 25, 36, 49};

long joined(uint high, uint low) { return ulong(high) << 32 | low; }
uint folded(ulong value) { return value ^ value >> 32; }
template <class T> T divided(T a, T b) {
  const T both = a / b + a % b;
  return b ? both : 7;
}
uint ifActive(uint value, uint lane) { return (ulong(simd_active_threads_mask()) >> lane) & 1 ? value : 0; }
uint exchange(threadgroup uint* shared, uint index, uint value, uint from) {
  shared[index] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  value = shared[from];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return value;
}
uint exchangeInSimdgroup(threadgroup uint* shared, uint index, uint value, uint from) {
  shared[index] = value;
  simdgroup_barrier(mem_flags::mem_threadgroup);
  value = shared[from];
  simdgroup_barrier(mem_flags::mem_threadgroup);
  return value;
}

kernel void k(device uint* out, device atomic_uint* counters, constant Params& p, const device uint* words,
              const device uchar* bytes, constant short* shorts, const device ulong* longs, const device float4* vectors,
              device float* reals, uint3 position [[thread_position_in_grid]], uint3 grid [[threads_per_grid]],
              uint3 local [[thread_position_in_threadgroup]], uint3 group [[threadgroup_position_in_grid]],
              uint3 shape [[threads_per_threadgroup]], uint index [[thread_index_in_threadgroup]],
              uint lane [[thread_index_in_simdgroup]], uint simdgroup [[simdgroup_index_in_threadgroup]]) {
  threadgroup uint shared[1024];
  const uint id = (position.z * grid.y + position.y) * p.width + position.x, size = shape.x * shape.y * shape.z;
  uint v0 = id, v1 = words[id], v2 = index * 7, v3 = 1, same = 2, array[8] = {id, 5};
  ulong wide = id;
  short narrow = -3;
  float4 f(1, 2, lane, 4);
  float real = float(v1 % 1000) * 0.001f;

)";

constexpr const char* kClosing = R"(
  uint rest = uint(wide ^ wide >> 32) + narrow + same + uint(dot(f, float4(1, 3, 5, 7)));
  for (uint element : array) rest = rest * 31 + element;
  OUT(4) = v0, OUT(5) = v1, OUT(6) = v2, OUT(7) = v3, OUT(8) = rest;
  reals[id] = real;
}
)";

/// kOpening's declarations.
void open(Thread& t) {
  t.v = {t.id, static_cast<uint32_t>(t.memory->read(Input::words, t.id)), t.index * 7, 1};
  t.same = 2;
  t.array = {t.id, 5};
  t.wide = t.id;
  t.narrow = -3;
  t.f = {1, 2, t.lane(), 4};
}

/// kClosing.
void close(const Thread& t) {
  uint32_t rest = (t.wide ^ t.wide >> 32) + t.narrow + t.same + t.f[0] + 3 * t.f[1] + 5 * t.f[2] + 7 * t.f[3];
  for (const uint32_t element : t.array) rest = rest * 31 + element;
  for (uint32_t n = 0; n < kVariables; ++n) t.memory->write(t.id, kScratchSlots + n, t.v[n]);
  t.memory->write(t.id, kSlots - 1, rest);
}

template <class Visit>
void forEachPoint(Size3 extent, const Visit& visit) {
  for (uint32_t z = 0; z < extent[2]; ++z)
    for (uint32_t y = 0; y < extent[1]; ++y)
      for (uint32_t x = 0; x < extent[0]; ++x) visit(Size3{x, y, z});
}

/// Nearly all of a seed's time is LLVM's, and several short kernels find more in that time than a long one.
Statement shortBody(Dice& dice) {
  const size_t longest = dice.oneIn(16) ? 8000 : 2000;
  while (true)
    if (Statement body = randomBody(dice); body.text.size() >= longest / 8 && body.text.size() <= longest) return body;
}

}  // namespace

Program::Program(Dice& dice) : slotMajor_(dice.oneIn(2)), body_(shortBody(dice)) {}

std::string Program::source() const {
  const std::string place = slotMajor_ ? "(slot) * p.count + id" : fmt::format("id * {} + (slot)", kSlots);
  return fmt::format("#define OUT(slot) out[{}]{}{}{}", place, kOpening, body_.text, kClosing);
}

Memory Program::evaluate(Size3 threads, Size3 groupSize, Params params) const {
  Memory memory{.params = params, .slotMajor = slotMajor_};
  memory.out.assign(size_t{params.count} * kSlots, kUnwritten);
  Size3 groups;
  for (size_t axis = 0; axis < 3; ++axis) groups[axis] = (threads[axis] + groupSize[axis] - 1) / groupSize[axis];
  forEachPoint(groups, [&](Size3 group) { evaluateGroup(memory, threads, groupSize, group); });
  return memory;
}

void Program::evaluateGroup(Memory& memory, Size3 threads, Size3 groupSize, Size3 group) const {
  Size3 shape;
  for (size_t axis = 0; axis < 3; ++axis)
    shape[axis] = std::min(groupSize[axis], threads[axis] - group[axis] * groupSize[axis]);

  std::vector<Thread> members;
  forEachPoint(shape, [&](Size3 local) {
    Size3 position;
    for (size_t axis = 0; axis < 3; ++axis) position[axis] = group[axis] * groupSize[axis] + local[axis];
    members.push_back({.memory = &memory,
                       .position = position,
                       .local = local,
                       .group = group,
                       .id = (position[2] * threads[1] + position[1]) * threads[0] + position[0],
                       .index = static_cast<uint32_t>(members.size()),
                       .size = shape[0] * shape[1] * shape[2]});
  });

  Threads all;
  for (Thread& thread : members) open(*all.emplace_back(&thread));
  body_.execute(all);
  for (const Thread& thread : members)
    if (thread.flow == Flow::running) close(thread);
}

}  // namespace smelt::test::generated
