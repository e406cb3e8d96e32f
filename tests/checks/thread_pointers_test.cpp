// Pointers to a thread's own variables that pass through memory.
#include "checks/faults.hpp"

namespace smelt::test {
namespace {

class ThreadPointers : public DeviceTest {
 protected:
  /// Runs `test` with the default checks, and on the CPU under the sanitizer too.
  void atEachLevel(const std::string& body, const std::function<void(const Pipeline&)>& test) {
    SCOPED_TRACE(body);
    for (const Check level : {Check::bounds, Check::all}) {
      if (level == Check::all && onGpu()) continue;
      setCheck(level);
      test(
          compile("struct Node { thread Node* next; int value; }; kernel void k(device int* out, constant long& n, "
                  "uint i [[thread_position_in_grid]]) {\n" +
                  body + "}"));
    }
  }

  void expectValues(const std::string& body, int64_t n, const std::function<int32_t(int32_t)>& expected) {
    atEachLevel(body, [&](const Pipeline& kernel) {
      const auto out = poisoned<int32_t>(64);
      run(kernel, out.size(), {out, n});
      for (int32_t i = 0; i < 64; ++i) EXPECT_EQ(out[i], expected(i)) << i;
    });
  }
};
SMELT_ON_EVERY_DEVICE(ThreadPointers);

TEST_P(ThreadPointers, MayBeNull) {
  expectValues("int v = i; thread int* table[2] = {&v, nullptr}; thread int* p = table[i & 1]; out[i] = p ? *p : -1;",
               0, [](int32_t i) { return i % 2 == 0 ? i : -1; });
  expectValues(
      "Node nodes[8]; thread Node* head = nullptr; "
      "for (uint j = 0; j < i % n; ++j) { nodes[j] = {head, int(j + 1)}; head = nodes + j; } "
      "int sum = 0; for (; head; head = head->next) sum += head->value; out[i] = sum;",
      8, [](int32_t i) { return i % 8 * (i % 8 + 1) / 2; });
}

TEST_P(ThreadPointers, KeepTheirVariableWhileOutsideIt) {
  expectValues(
      "int a[4] = {1, 2, 3, 4}, b[4] = {5, 6, 7, 8}; thread int* ends[2] = {a + n, b + n}; "
      "ends[i & 1][i / 2 % 4 - n] *= 10; out[i] = a[i / 2 % 4] + b[i / 2 % 4];",
      4, [](int32_t i) { return i % 2 == 0 ? 11 * (i / 2 % 4) + 15 : 11 * (i / 2 % 4) + 51; });
}

TEST_P(ThreadPointers, CompareAndSubtractAsUsual) {
  expectValues(
      "int a[4] = {}, b[4] = {}; thread int* table[3] = {a, b, a + n}; thread int* p = table[i % 3]; "
      "out[i] = *p + (p == b ? -1 : int(p - a));",
      3, [](int32_t i) { return std::array{0, -1, 3}[i % 3]; });
}

TEST_P(ThreadPointers, AreCheckedAgainstTheirOwnVariable) {
  for (const char* write : {"thread int* table[2] = {a, b}; table[i & 1][n] = 7;",
                            "thread int* table[2] = {a + n, b + n}; *table[i & 1] = 7;"})
    atEachLevel("int a[4] = {}, b[4] = {}; " + std::string(write) + " out[i] = a[i & 3] + b[i & 3];",
                [&](const Pipeline& kernel) {
                  for (const int64_t index : {4, 13, -1, 100'000'000}) {
                    const auto out = poisoned<int32_t>(32);
                    EXPECT_TRUE(isFault(tryRun(kernel, 32, {out, index}), {"writes", "whose length is 16 bytes"}));
                    EXPECT_EQ(out.values(), std::vector<int32_t>(32)) << index;
                  }
                });
}

TEST_P(ThreadPointers, FailIfNullIsFollowed) {
  atEachLevel("int v = 1; thread int* table[2] = {&v, nullptr}; out[i] = table[i & 1][n];",
              [&](const Pipeline& kernel) {
                EXPECT_TRUE(isFault(tryRun(kernel, 2, {poisoned<int32_t>(2), int64_t{0}}), {"(1, 0, 0)", "null"}));
              });
}

}  // namespace
}  // namespace smelt::test
