// Which lanes run together, and whether threads that wait for each other get on.
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

class Convergence : public DeviceTest {
 protected:
  /// What `body` leaves in `uint r` in each thread of two threadgroups. `shared` and `own` start as zeros.
  std::vector<uint32_t> results(const std::string& body, uint32_t group, const std::string& before = "") const {
    Options impatient = options();
    impatient.timeout = 10;
    setOptions(impatient);
    const auto out = poisoned<uint32_t>(2 * group);
    run(compile(before + R"(
      #define LOAD(p) atomic_load_explicit(p, memory_order_relaxed)
      #define STORE(p, value) atomic_store_explicit(p, value, memory_order_relaxed)
      #define EXCHANGE(p, value) atomic_exchange_explicit(p, value, memory_order_relaxed)
      #define BARRIER threadgroup_barrier(mem_flags::mem_threadgroup)
      kernel void k(device uint* out, device atomic_uint* counters, constant uint& four,
                    uint id [[thread_position_in_grid]], uint t [[thread_position_in_threadgroup]],
                    uint group [[threadgroup_position_in_grid]]) {
        threadgroup atomic_uint shared[2];
        if (t < 2) STORE(shared + t, 0);
        BARRIER;
        device atomic_uint* own = counters + 2 * group;
        uint r = 0;)" +
                body + "out[id] = r; }"),
        {out.size(), group}, {out, upload(std::vector<uint32_t>(4)), 4U});
    return out.values();
  }
};
SMELT_ON_EVERY_DEVICE(Convergence);

TEST_P(Convergence, ADefaultThatTwoTestsLeadToKeepsItsValue) {
  for (const std::string more : {"", "out[i] += simd_sum(0);"}) {
    const Pipeline kernel = compile(R"(
      kernel void k(device int* out, device long* data, constant int& first, uint i [[thread_position_in_grid]]) {
        int x = first;
        const long wide = data[0] + 5;
        switch (i & 3) { case 0: data[i + 1] = 1; break; case 2: ((device int*)data)[i + 2] = 2; break; default: x = wide; }
        out[i] = x + wide * wide - 25;)" +
                                    more + "}");
    const auto out = poisoned<int32_t>(4);
    run(kernel, 4, {out, upload(std::vector<int64_t>(8)), 3});
    EXPECT_EQ(out.values(), (std::vector{3, 5, 3, 5})) << more;
  }
}

TEST_P(Convergence, APathOutOfALoopHasTheLanesOfItsRound) {
  const std::string before = R"(
    uint byReturn(uint t) { for (uint j = 0;; ++j) { uint bin = t % 4; if (bin == j) return simd_sum(1u); } }
    bool tries(uint t, thread uint& r) { if (simd_broadcast_first(t % 4) != t % 4) return false; r = simd_sum(1u); return true; })";
  for (const char* loop : {
           "bool done = false; while (!done) if (simd_broadcast_first(t % 4) == t % 4) { r = simd_sum(1u); done = "
           "true; }",
           "while (true) if (simd_broadcast_first(t % 4) == t % 4) { r = simd_sum(1u); break; }",
           "for (uint j = 0; j < 4; ++j) if (t % 4 == j) { r = simd_sum(1u); break; }",
           "for (uint j = 0, done = 0; !done; ++j) if (j >= (t + four) % 4) { r = simd_sum(1u); done = 1; }",
           "for (uint j = 0; j < four; ++j) if (t % 4 == j) { r = simd_sum(1u); if (t > 2000) STORE(own, 1); break; }",
           "for (uint j = 0; j < four; ++j) if (t % 4 == j) { r = simd_sum(1u); if (t > 2000) continue; break; }",
           "for (uint j = 0; j < 2 * four; ++j) if (t % 4 == j || t > 999) { if (j < 4) { r = simd_sum(1u); break; } "
           "if (four == 5) continue; break; }",
           "for (uint j = 0, last = t % 4; j <= last; ++j) if (j == last) r = simd_sum(1u);",
           "for (uint j = 0, last = t % four; j <= last; ++j) r += simd_sum(j == last ? 1u : 0u) * (j == last);",
           "uint j = 0; do { if (t % 4 != j++) continue; r = simd_sum(1u); break; } while (j < four);",
           "for (uint j = 0; j < four; ++j) if (t % 4 == j) { for (uint n = 0; n < four / 2; ++n) r += simd_sum(1u) / "
           "2; break; }",
           "for (uint a = 0; a < 2; ++a) for (uint b = 0; b < 2; ++b) if (t % 4 == 2 * a + b) { out[id] = "
           "simd_sum(1u); return; }",
           "uint j = 0; while (j < four) { if (t % 4 == j) { uint s = simd_sum(1u); r = s; if (four == 4) break; } "
           "++j; }",
           "uint j = 0; while (j < four) { if (t % 4 == j) { uint s = simd_sum(1u); out[id] = s; do return; while (0); "
           "} ++j; }",
           "r = byReturn(t);",
           "while (!tries(t, r)) {}",
       })
    EXPECT_EQ(results(loop, 32, before), std::vector<uint32_t>(64, 8)) << loop;
}

TEST_P(Convergence, LanesMeetAfterALoopAndInEachRound) {
  for (const char* loop : {
           "uint j = 0; while (true) if (simd_max(j++) == t % 4) break; r = simd_sum(1u);",
           "{ uint j = 0; while (true) { if (j == four) return; if (simd_max(j++) == t % 4) break; } } r = "
           "simd_sum(1u);",
           "uint j = 0; bool fresh = true; r = 99; do { if (fresh) STORE(own, j); r = min(r, simd_sum(1u)); fresh = (t "
           "+ j) % 3; } while (++j < four);",
       })
    EXPECT_EQ(results(loop, 32), std::vector<uint32_t>(64, 32)) << loop;
}

TEST_P(Convergence, ALockThatIsFreedInItsRoundIsFair) {
  const std::string section = R"(
    atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
    STORE(own + 1, LOAD(own + 1) + 1);
    atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
    STORE(own, 0);)";
  for (const std::string& loop :
       {"for (bool done = false; !done;) if (!EXCHANGE(own, 1)) {" + section + "done = true; }",
        "while (true) if (!EXCHANGE(own, 1)) {" + section + "break; }"})
    EXPECT_EQ(results(loop + "threadgroup_barrier(mem_flags::mem_device); r = LOAD(own + 1);", 64),
              std::vector<uint32_t>(128, 64))
        << loop;
}

TEST_P(Convergence, AnAtomicBetweenTwoBranchesRunsForBothSides) {
  EXPECT_EQ(results(R"(
    if (t % 2) out[id] = 0;
    atomic_fetch_add_explicit(own, 1, memory_order_relaxed);
    if (t % 2) while (LOAD(own) < 32) {}
    r = 1;)",
                    32),
            std::vector<uint32_t>(64, 1));
}

TEST_P(Convergence, ASimdgroupMayWaitForALaterOne) {
  // They go last to first, and the barrier must still hold them all.
  const std::string relay = R"(
    for (uint turn = 3 - t / 32; turn < 12; turn += 4) {
      while (LOAD(shared) != turn) {}
      simdgroup_barrier(mem_flags::mem_none);
      STORE(shared, turn + 1);
      BARRIER;
      r += LOAD(shared);
      BARRIER;
    })";
  for (const Check level : {Check::bounds, Check::all}) {
    setCheck(level);
    EXPECT_EQ(results(relay, 128), std::vector<uint32_t>(256, 4 + 8 + 12));
  }
  setCheck(Check::bounds);
  EXPECT_EQ(results(R"(
    volatile device uint* flag = (volatile device uint*)own;
    if (t >= 64) *flag = 7;
    if (t / 32 == 1) { out[id] = 7; return; }
    while ((r = *flag) == 0) {})",
                    96),
            std::vector<uint32_t>(192, 7));
}

}  // namespace
}  // namespace smelt::test
