// Faults within one dispatch: the cases of cases/*.txt, and random programs.
#include <fstream>
#include <numeric>

#include "sanitizer_test.hpp"

namespace smelt::test {
namespace {

// Buffers have 1,024 elements, but for 64 counters. `in` holds numbers from 1 to 2, `words` counts from 0, `fresh` is
// private and never written, `bound` has 64 elements, and `n` is 100.
constexpr const char* kMacros = R"(
#include <metal_stdlib>
using namespace metal;
#define KERNEL                                                                                                   \
  kernel void NAME(device const float* in, device float* out, device uint* words, device atomic_uint* counters,  \
                   constant uint& n, device float* fresh, threadgroup float* bound,                              \
                   uint i [[thread_position_in_grid]], uint t [[thread_position_in_threadgroup]],                \
                   uint group [[threadgroup_position_in_grid]], uint size [[threads_per_threadgroup]],           \
                   uint lane [[thread_index_in_simdgroup]], uint simd [[simdgroup_index_in_threadgroup]])
#define BARRIER threadgroup_barrier(mem_flags::mem_threadgroup)
#define DEVICE_BARRIER threadgroup_barrier(mem_flags::mem_device)
#define SIMD_BARRIER simdgroup_barrier(mem_flags::mem_threadgroup)
#define FENCE atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst)
#define ADD(counter, value) atomic_fetch_add_explicit(counter, value, memory_order_relaxed)
#define LOAD(counter) atomic_load_explicit(counter, memory_order_relaxed)
#define STORE(counter, value) atomic_store_explicit(counter, value, memory_order_relaxed)
#define SWAP(counter, expected, value) \
  atomic_compare_exchange_weak_explicit(counter, expected, value, memory_order_relaxed, memory_order_relaxed)
)";

struct Case {
  std::string title;
  Expected expected;
  size_t threads = 128, group = 64;
  std::string faulty = kMacros, mended = kMacros;
};

std::string nextField(std::istream& header) {
  std::string field;
  std::getline(header >> std::ws, field, '|');
  return field.substr(0, field.find_last_not_of(' ') + 1);
}

std::vector<Case> readCases(const std::string& name) {
  std::vector<Case> cases;
  std::ifstream file(SMELT_CASES "/" + name + ".txt");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("===")) {
      std::istringstream header(line.substr(3));
      cases.push_back({nextField(header), {nextField(header), nextField(header)}});
      if (header.good()) header >> cases.back().threads >> cases.back().group;
    } else if (!line.empty()) {
      Case& test = cases.back();
      if (line[0] != '-') test.mended += line.substr(1) + "\n";
      if (line[0] != '+') test.faulty += line.substr(1) + "\n";
      if (line.ends_with("// here")) test.expected.lines.insert(std::ranges::count(test.faulty, '\n'));
    }
  }
  return cases;
}

class Kernels : public SanitizerTest {
 protected:
  void runCases(const std::string& file) {
    const std::vector<Case> cases = readCases(file);
    ASSERT_FALSE(cases.empty());
    const char* only = std::getenv("SMELT_TEST_CASE");
    for (const Case& test : cases) {
      if (only != nullptr && test.title.find(only) == std::string::npos) continue;
      if (!test.expected.kind.empty()) {
        EXPECT_FALSE(test.expected.lines.empty()) << test.title;
        EXPECT_TRUE(finds(test.expected, launch(test, test.faulty))) << test.title;
      }
      EXPECT_TRUE(finds({}, launch(test, test.mended))) << test.title << ", mended";
    }
  }

  Outcome launch(const Case& test, std::string source) {
    static int count = 0;  // so that no finding is taken for a repeat of another case's
    const std::string name = "case" + std::to_string(++count);
    source.replace(source.find("NAME"), 4, name);
    const Array<uint32_t> words = poisoned<uint32_t>(1024);
    std::iota(words.begin(), words.end(), 0);
    const auto fresh = NS::TransferPtr(device()->newBuffer(4096, MTL::ResourceStorageModePrivate));
    Argument freshArgument;
    freshArgument.buffer = fresh.get();
    Grid grid(test.threads, test.group);
    grid.threadgroupBytes = {256};
    return tryRun(pipeline(library(source), name), grid,
                  {random<float>(1024, 1, 2), poisoned<float>(1024), words, upload(std::vector<uint32_t>(64)), 100U,
                   freshArgument});
  }
};

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::Values("cpu"), deviceName);

TEST_P(Kernels, Races) { runCases("races"); }
TEST_P(Kernels, Atomics) { runCases("atomics"); }
TEST_P(Kernels, Uninitialised) { runCases("uninitialised"); }
TEST_P(Kernels, Accesses) { runCases("accesses"); }
TEST_P(Kernels, Control) { runCases("control"); }

TEST_P(Kernels, NanOnRequest) {
  const Case overflow = readCases("nan").at(0);
  EXPECT_TRUE(finds({}, launch(overflow, overflow.faulty)));
  Options settings = options();
  settings.checkNan = true;
  setOptions(settings);
  runCases("nan");
}

/// A few accesses by chosen threads, with barriers between them. One kernel interprets every such program.
struct RandomProgram {
  static constexpr uint32_t kThreads = 128, kGroup = 64, kSteps = 6;
  static constexpr const char* kInterpreter = R"(
    struct Access { uint isDevice, writes, offset, bytes; };
    #define TOUCH(T, space, base) { space T* p = (space T*)((space char*)base + a.offset); \
                                    if (a.writes) *p = T(value); else seen += *p; }
    #define BY_SIZE(space, base) if (a.bytes == 1) TOUCH(uchar, space, base) \
                                 if (a.bytes == 2) TOUCH(ushort, space, base) \
                                 if (a.bytes == 4) TOUCH(uint, space, base)
    kernel void k(device const Access* accesses, device const uint* barriers, device uint* memory, device uint* out,
                  uint i [[thread_position_in_grid]]) {
      threadgroup uint tile[64];
      tile[i % 64] = 0;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      uint seen = 0;
      for (uint step = 0; step < 6; ++step) {
        const Access a = accesses[step * 128 + i];
        const uint value = (i + 1) * 0x01010101;
        if (a.isDevice) { BY_SIZE(device, memory) } else { BY_SIZE(threadgroup, tile) }
        switch (barriers[step]) {
          case 1: threadgroup_barrier(mem_flags::mem_threadgroup); break;
          case 2: threadgroup_barrier(mem_flags::mem_device); break;
          case 3: threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device); break;
          case 4: simdgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device); break;
        }
      }
      out[i] = seen;
    })";
  struct Access {
    uint32_t isDevice, writes, offset, bytes;
  };

  RandomProgram(std::mt19937_64& random, bool wholeWords) {
    for (uint32_t& barrier : barriers) barrier = random() % 6;
    const uint32_t threads = 32 << random() % 3;
    const auto anySize = [&]() -> uint32_t { return wholeWords ? 4 : 1 << random() % 3; };
    const uint32_t writtenBytes = anySize();  // so that a step's writes are one instruction
    for (uint32_t count = 2 + random() % 12; count > 0; --count) {
      const uint32_t bytes = anySize(), offset = random() % 8 / bytes * bytes;
      const bool writes = bytes == writtenBytes && random() % (wholeWords ? 2 : 4) != 0;
      accesses[random() % kSteps * kThreads + random() % threads] = {random() % 2 == 0, writes, offset, bytes};
    }
  }

  /// By comparing every pair of accesses: "race", "lockstep" or nothing.
  std::string worstFault() const {
    std::string worst;
    for (uint32_t first = 0; first < accesses.size(); ++first) {
      const Access& a = accesses[first];
      for (uint32_t second = first + 1; a.bytes != 0 && second < accesses.size(); ++second) {
        const Access& b = accesses[second];
        const uint32_t x = first % kThreads, y = second % kThreads;
        const bool sameGroup = x / kGroup == y / kGroup, sameSimd = x / 32 == y / 32;
        const bool overlap = std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
        if (!overlap || x == y || a.isDevice != b.isDevice || !(a.writes || b.writes)) continue;
        if (!sameGroup && !a.isDevice) continue;
        const bool ordered = std::any_of(
            barriers.begin() + first / kThreads, barriers.begin() + second / kThreads, [&](uint32_t barrier) {
              const bool covers = !a.writes || (barrier & (a.isDevice ? 2 : 1)) != 0;  // any barrier finishes a read
              return barrier == 4 ? sameSimd : barrier >= 1 && barrier <= 3 && sameGroup && covers;
            });
        if (ordered) continue;
        if (!sameSimd || (first / kThreads == second / kThreads && a.writes && b.writes)) return "race";
        worst = "lockstep";
      }
    }
    return worst;
  }

  std::vector<Access> accesses = std::vector<Access>(kSteps * kThreads);
  std::vector<uint32_t> barriers = std::vector<uint32_t>(kSteps);
};

TEST_P(Kernels, RandomProgramsRaceAsHappensBeforeSays) {
  const Pipeline interpreter = compile(RandomProgram::kInterpreter);
  std::map<std::string, int> tally;
  for (int seed = 0; seed < 2000; ++seed) {
    const bool wholeWords = seed % 2 == 0;
    std::mt19937_64 random(seed);
    const RandomProgram program(random, wholeWords);
    const Outcome outcome =
        tryRun(interpreter, {RandomProgram::kThreads, RandomProgram::kGroup},
               {upload(program.accesses), upload(program.barriers), poisoned<uint32_t>(2), poisoned<uint32_t>(128)});
    const std::string fault = program.worstFault();
    ++tally[fault];
    const auto agrees = finds({fault}, outcome);
    ASSERT_TRUE(agrees) << "seed " << seed;
  }
  for (const char* fault : {"", "lockstep", "race"}) EXPECT_GT(tally[fault], 50) << fault;
}

}  // namespace
}  // namespace smelt::test
