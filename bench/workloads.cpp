#include "workloads.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.hpp"

namespace smelt::bench {
uint32_t randomWord() {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 32;
}

Data filled(size_t count, uint32_t word) {
  return Data([=] { return Words(count, word); });
}

namespace {

Data random(size_t words, uint32_t keep = ~0U, uint32_t set = 0) {
  return Data([=] {
    Words result(words);
    for (uint32_t& word : result) word = (randomWord() & keep) | set;
    return result;
  });
}

// All have a random sign and magnitudes from 1/8 to 2.
Data floats(size_t count) { return random(count, 0x81ffffff, 0x3e000000); }
Data halves(size_t count) { return random(count / 2, 0x8fff8fff, 0x30003000); }
Data bfloats(size_t count) { return random(count / 2, 0x81ff81ff, 0x3e003e00); }

double at(const Data& data, size_t index) { return std::bit_cast<float>((*data)[index]); }

double halfAt(const Data& data, size_t index) {
  const uint32_t bits = (*data)[index / 2] >> (index % 2 * 16);
  return std::bit_cast<float>((bits & 0x8000) << 16 | (((bits & 0x7fff) << 13) + ((127 - 15) << 23)));
}

double bfloatAt(const Data& data, size_t index) {
  return std::bit_cast<float>((*data)[index / 2] >> (index % 2 * 16) << 16);
}

template <class Term>
double sum(size_t count, Term term) {
  double total = 0;
  for (size_t index = 0; index < count; ++index) total += term(index);
  return total;
}

uint32_t pick(Scale scale, uint32_t quick, uint32_t cpu, uint32_t gpu) {
  const uint32_t full = std::array{quick, cpu, gpu}[static_cast<size_t>(scale.size)];
  return scale.multiple == 0 ? full : quick * std::min(scale.multiple, full / quick);
}

Workload copy(uint32_t n, std::array<uint32_t, 2> group) {
  const Data in = floats(size_t{n} * n);
  return {"copy2d", {n, n}, group, {in, filled(size_t{n} * n)}, {n}, [=](size_t i) { return at(in, i); }};
}

template <uint32_t Width, uint32_t Height>
Workload largeCopy(Scale scale) {
  return copy(pick(scale, 256, 8192, 16384), {Width, Height});
}

Workload ndCopy(Scale scale) {
  Workload workload = largeCopy<256, 1>(scale);
  workload.via = Workload::Via::ndRange;
  return workload;
}

template <uint32_t Rounds>
Workload timedPhase(Scale /*scale*/) {
  const auto fixedPoint = [](size_t) { return (1 - std::sqrt(3.0)) / 2; };
  return {"fma_chain", {32, 1}, {32, 1}, {filled(32, 0), filled(32)}, {Rounds},
          fixedPoint,  1e-5,    false,   Workload::Via::phaseTimer};
}

Workload smallCopy(Scale /*scale*/) { return copy(16, {16, 16}); }

Workload saxpyOf(uint32_t n, const Data& x, const Data& y) {
  const auto expected = [=](size_t i) { return (i < n ? 2.5 * at(x, i) : 0) + at(y, i); };
  return {"saxpy", {n, 1}, {256, 1}, {x, y}, {std::bit_cast<uint32_t>(2.5F), n}, expected, 1e-5};
}

Workload saxpy(Scale scale) {
  const uint32_t n = pick(scale, 1 << 12, 1 << 24, 1 << 26);
  return saxpyOf(n, floats(n), floats(n));
}

Workload largeSaxpy(Scale scale) {
  const uint32_t n = pick(scale, 1 << 12, 1 << 27, 1 << 27);
  return saxpyOf(n, floats(n), floats(n));
}

template <Workload::Via Via>
Workload smallSaxpy(Scale /*scale*/) {
  Workload workload = saxpyOf(1 << 12, floats(1 << 12), floats(1 << 12));
  workload.via = Via;
  return workload;
}

/// It uses 4 KiB of a large buffer, which it also writes unless that is a file.
template <Workload::Memory Memory>
Workload touch(Scale scale) {
  constexpr uint32_t kUsed = 1024;
  constexpr bool kWrites = Memory != Workload::Memory::mappedFile;
  const Data large = floats(pick(scale, 1 << 20, 1 << 26, 1 << 28));
  Workload workload = kWrites ? saxpyOf(kUsed, floats(kUsed), large) : saxpyOf(kUsed, large, floats(kUsed));
  workload.memory = Memory;
  workload.special = kWrites ? 1 : 0;
  return workload;
}

Workload sharedOutput(Scale scale) {
  Workload workload = saxpy(scale);
  workload.memory = Workload::Memory::shared;
  workload.special = 1;
  return workload;
}

Workload transpose(Scale scale) {
  const uint32_t n = pick(scale, 96, 4096, 8192);
  const Data in = floats(n * n);
  const auto expected = [=](size_t i) { return at(in, i % n * n + i / n); };
  return {"transpose2d", {n, n / 4}, {32, 8}, {in, filled(n * n)}, {n}, expected};
}

Workload stencil(Scale scale) {
  const uint32_t n = pick(scale, 96, 4096, 8192);
  const Data in = floats(n * n);
  const auto expected = [=](size_t i) {
    if (i % n == 0 || i / n == 0 || i % n == n - 1 || i / n == n - 1) return at(in, i);
    return 0.2 * (at(in, i) + at(in, i - 1) + at(in, i + 1) + at(in, i - n) + at(in, i + n));
  };
  return {"stencil", {n, n}, {32, 8}, {in, filled(n * n)}, {n}, expected, 1e-5};
}

Workload reductionOf(uint32_t n) {
  const Data in = floats(n);
  const auto expected = [=](size_t group) { return sum(512, [&](size_t i) { return at(in, group * 512 + i); }); };
  return {"reduction", {n / 2, 1}, {256, 1}, {in, filled(n / 512)}, {}, expected, 1e-3};
}

Workload reduction(Scale scale) { return reductionOf(pick(scale, 1 << 13, 1 << 24, 1 << 26)); }

Workload sharedInput(Scale scale) {
  Workload workload = reductionOf(pick(scale, 1 << 13, 1 << 24, 1 << 28));
  workload.memory = Workload::Memory::shared;
  return workload;
}

Workload softmax(Scale scale) {
  const uint32_t rows = pick(scale, 3, 2048, 16384), n = pick(scale, 600, 4096, 4096);
  const Data in = floats(rows * n);
  const auto expected = [=](size_t i) {
    return std::exp(at(in, i)) / sum(n, [&](size_t k) { return std::exp(at(in, i / n * n + k)); });
  };
  return {"softmax", {rows * 256, 1}, {256, 1}, {in, filled(rows * n)}, {n}, expected, 1e-4 / n};
}

auto product(const Data& a, const Data& b, uint32_t n, double (*element)(const Data&, size_t)) {
  return
      [=](size_t i) { return sum(n, [&](size_t k) { return element(a, i / n * n + k) * element(b, k * n + i % n); }); };
}

Workload matmul(Scale scale, const char* kernel, uint32_t side) {
  const uint32_t n = pick(scale, 64, 768, 2048);
  const Data a = floats(n * n), b = floats(n * n);
  return {kernel, {n, n}, {side, side}, {a, b, filled(n * n)}, {n}, product(a, b, n, at), 2e-3};
}

Workload halfMatmul(Scale scale) {
  const uint32_t n = pick(scale, 128, 768, 4096);
  const Data a = halves(n * n), b = halves(n * n);
  return {"matmul_half", {n * 2, n / 128}, {256, 1}, {a, b, filled(n * n)}, {n}, product(a, b, n, halfAt), 2e-2};
}

template <bool IsBfloat, uint32_t Multiple>
Workload tensorMatmul(Scale scale) {
  const uint32_t n = pick(scale, 64, 768 * Multiple, 4096 * Multiple);
  const auto numbers = IsBfloat ? bfloats : halves;
  const Data a = numbers(n * n), b = numbers(n * n);
  return {.kernel = IsBfloat ? "tensor_bfloat" : "tensor_half",
          .threads = {n * 2, n / 64},
          .group = {128, 1},
          .buffers = {a, b, filled(n * n)},
          .scalars = {n},
          .expected = product(a, b, n, IsBfloat ? bfloatAt : halfAt),
          .tolerance = 2e-2};
}

Workload scan(Scale scale) {
  const uint32_t n = pick(scale, 1 << 11, 1 << 23, 1 << 26);
  const Data in = floats(n);
  const auto expected = [=](size_t i) { return sum(i % 256 + 1, [&](size_t k) { return at(in, i - k); }); };
  return {"scan", {n, 1}, {256, 1}, {in, filled(n)}, {}, expected, 1e-3};
}

Workload histogram(Scale scale) {
  const uint32_t n = pick(scale, 1 << 15, 1 << 24, 1 << 28);
  const Data in = random(n / 4);
  std::array<uint32_t, 256> bins{};
  for (const uint32_t word : *in) {
    for (int shift = 0; shift < 32; shift += 8) ++bins[word >> shift & 255];
  }
  return {"histogram", {n / 64, 1}, {256, 1}, {in, filled(256, 0)}, {n}, [=](size_t i) { return bins[i]; }, 0, true};
}

Workload bitonicSort(Scale scale) {
  const uint32_t n = pick(scale, 1 << 10, 1 << 20, 1 << 24);
  const Data in = floats(n);
  const auto expected = [=](size_t i) {
    std::array<double, 512> keys{};
    for (size_t k = 0; k < keys.size(); ++k) keys[k] = at(in, i / 512 * 512 + k);
    std::ranges::nth_element(keys, keys.begin() + i % 512);
    return keys[i % 512];
  };
  return {"bitonic_sort", {n, 1}, {512, 1}, {in, filled(n)}, {}, expected};
}

Workload nbody(Scale scale) {
  const uint32_t n = pick(scale, 256, 8192, 65536);
  const Data in = floats(n * 4);
  const auto expected = [=](size_t i) {
    if (i % 4 == 3) return 0.0;
    return sum(n, [&](size_t j) {
      const auto d = [&](size_t axis) { return at(in, j * 4 + axis) - at(in, i / 4 * 4 + axis); };
      const double square = d(0) * d(0) + d(1) * d(1) + d(2) * d(2) + 0.01;
      return d(i % 4) * at(in, j * 4 + 3) / (square * std::sqrt(square));
    });
  };
  return {"nbody", {n, 1}, {256, 1}, {in, filled(n * 4)}, {n}, expected, 2e-3 * std::sqrt(n)};
}

Workload layerNorm(Scale scale) {
  const uint32_t rows = pick(scale, 3, 2048, 16384), n = pick(scale, 600, 4096, 4096);
  const Data in = floats(rows * n), gain = floats(n), bias = floats(n);
  const auto expected = [=](size_t i) {
    const auto x = [&](size_t k) { return at(in, i / n * n + k); };
    const double mean = sum(n, x) / n;
    const double variance = sum(n, [&](size_t k) { return (x(k) - mean) * (x(k) - mean); }) / n;
    return (at(in, i) - mean) / std::sqrt(variance + 1e-5) * at(gain, i % n) + at(bias, i % n);
  };
  return {"layer_norm", {rows * 256, 1}, {256, 1}, {in, gain, bias, filled(rows * n)}, {n}, expected, 1e-3};
}

template <uint32_t RowsOnCpu>
Workload quantisedMatvec(Scale scale) {
  const uint32_t rows = pick(scale, 16, RowsOnCpu, 32768), n = pick(scale, 512, 4096, 8192);
  const Data weights = random(rows * n / 8), scales = halves(rows * n / 32), x = floats(n);
  const auto expected = [=](size_t row) {
    return sum(n, [&](size_t k) {
      const size_t i = row * n + k;
      return (((*weights)[i / 8] >> (i % 8 * 4) & 15) - 8.0) * halfAt(scales, i / 32) * at(x, k);
    });
  };
  return {"quantised_matvec", {rows * 32, 1}, {128, 1}, {weights, scales, x, filled(rows)}, {n}, expected, 2e-2};
}

Workload quantisedMatmul(Scale scale) {
  constexpr uint32_t kBlockHalves = 17;
  const uint32_t n = pick(scale, 64, 768, 4096);
  // Any bytes are weights, and the scales are such halves.
  const Data blocks = halves(size_t{n} * n / 32 * kBlockHalves), x = halves(size_t{n} * n);
  const auto expected = [=](size_t i) {
    return sum(n, [&](size_t k) {
      const size_t block = (i % n * n + k) / 32 * kBlockHalves;
      const size_t byte = 2 * (block + 1) + k % 32;
      return static_cast<int8_t>((*blocks)[byte / 4] >> (byte % 4 * 8)) * halfAt(blocks, block) / 64 *
             halfAt(x, i / n * n + k);
    });
  };
  return {"quantised_matmul", {n * 4, n / 32},    {128, 1}, {blocks, x, filled(size_t{n} * n)}, {n},
          expected,           2e-3 * std::sqrt(n)};
}

Workload divergentLoop(Scale scale) {
  const uint32_t n = pick(scale, 1 << 10, 1 << 19, 1 << 24);
  const Data in = random(n);
  const auto expected = [=](size_t i) {
    int steps = 0;
    for (uint64_t value = (*in)[i] % 100000 + 1; value != 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
    return steps;
  };
  return {"divergent_loop", {n, 1}, {256, 1}, {in, filled(n)}, {}, expected, 0, true};
}

}  // namespace

const std::vector<Benchmark>& benchmarks() {
  using enum Benchmark::Set;
  static const std::vector<Benchmark> table = {
      {"copy 16x16", basic, largeCopy<16, 16>},
      {"saxpy", basic, saxpy},
      {"transpose", basic, transpose},
      {"stencil", basic, stencil},
      {"reduction", basic, reduction},
      {"softmax", basic, softmax},
      {"naive matmul", basic, [](Scale scale) { return matmul(scale, "matmul_naive", 32); }},
      {"tiled matmul", basic, [](Scale scale) { return matmul(scale, "matmul_tiled", 16); }},
      {"scan", further, scan},
      {"histogram", further, histogram},
      {"bitonic sort", further, bitonicSort},
      {"n-body", further, nbody},
      {"layer norm", further, layerNorm},
      {"quantised matvec", further, quantisedMatvec<8192>},
      {"half matmul", further, halfMatmul},
      {"divergent loop", further, divergentLoop},
      {"quantised matmul", extra, quantisedMatmul},
      {"tensor half", extra, tensorMatmul<false, 1>},
      {"tensor half x2", extra, tensorMatmul<false, 2>},
      {"tensor bfloat", extra, tensorMatmul<true, 1>},
      {"tensor bfloat x2", extra, tensorMatmul<true, 2>},
      {"texture blur", extra, gaussianBlur},
      {"texture resize", extra, bilinearResize},
      {"texture look-up", extra, colourLookUp},
      {"large saxpy", extra, largeSaxpy},
      {"large matvec", extra, quantisedMatvec<1 << 18>},
      {"copy 256x1", extra, largeCopy<256, 1>},
      {"ND-range copy", extra, ndCopy},
      {"copy 32x32", extra, largeCopy<32, 32>},
      {"short phase", extra, timedPhase<40>},
      {"long phase", extra, timedPhase<1000>},
      {"submit 1", extra, smallCopy, 1},
      {"submit 1000", extra, smallCopy, 1000},
      {"chain of 500", extra, smallSaxpy<Workload::Via::metal>, 500},
      {"queue of 50", extra, smallSaxpy<Workload::Via::commandBuffers>, 50},
      {"shared input", extra, sharedInput, 1},
      {"shared output", extra, sharedOutput, 1},
      {"touch private", extra, touch<Workload::Memory::device>, 1},
      {"touch shared", extra, touch<Workload::Memory::shared>, 1},
      {"touch no-copy", extra, touch<Workload::Memory::noCopy>, 1},
      {"touch mapped", extra, touch<Workload::Memory::mappedFile>, 1},
  };
  return table;
}

void verify(const Workload& workload, const Words& output, const std::string& who) {
  constexpr size_t kWholeUpTo = 1 << 14, kSamples = 1024;
  const auto compareElement = [&](size_t index, double actual) {
    const double expected = workload.expected(index);
    if (std::abs(actual - expected) <= workload.tolerance) return;
    fail(ErrorKind::internal, "{} by {}: element {} is {}, not {}", workload.kernel, who, index, actual, expected);
  };
  const auto compare = [&](size_t index) {
    const uint32_t word = output[index];
    if (workload.images.empty())
      return compareElement(index, workload.integerOutput ? double(word) : std::bit_cast<float>(word));
    for (uint32_t channel = 0; channel < 4; ++channel) compareElement(4 * index + channel, word >> 8 * channel & 255);
  };
  const auto unwritten = std::ranges::find(output, kPoison);
  compare(unwritten == output.end() ? output.size() - 1 : unwritten - output.begin());
  const bool whole = output.size() <= kWholeUpTo;
  const size_t count = whole ? output.size() : std::min(output.size(), kSamples);
  for (size_t n = 0; n < count; ++n) compare(count == output.size() ? n : randomWord() % output.size());
}

}  // namespace smelt::bench
