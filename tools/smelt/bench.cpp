#include <algorithm>
#include <bit>
#include <cmath>

#include "chart.hpp"
#include "json.hpp"
#include "launch.hpp"

namespace smelt::cli {
namespace {

using backend::Size3;

/// Enough for Smelt to have compiled the kernel for this very launch.
constexpr int kWarmUps = 3;

class Samples {
 public:
  Samples(unsigned count, const std::function<double()>& measure) : seconds_(count) {
    for (int run = 0; run < kWarmUps; ++run) measure();
    std::ranges::generate(seconds_, measure);
    std::ranges::sort(seconds_);
  }

  double quantile(double share) const {
    const double place = share * (seconds_.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(seconds_[below], seconds_[std::min(below + 1, seconds_.size() - 1)], place - below);
  }
  double median() const { return quantile(0.5); }
  double spread() const { return quantile(0.75) - quantile(0.25); }

  Json json() const {
    return {{"median", median()}, {"interquartile_range", spread()}, {"min", quantile(0)}, {"max", quantile(1)}};
  }

 private:
  std::vector<double> seconds_;
};

/// Powers of two from 32 to 1,024 threads, in the shapes that fit the grid.
std::vector<Size3> shapesToTry(const Launch& launch) {
  const Size3& grid = launch.grid();
  std::vector<Size3> shapes{launch.group()};
  for (uint32_t threads = 32; threads <= launch.maxThreads(); threads *= 2) {
    for (uint32_t width = 8; width <= threads; width *= 2) {
      const uint32_t rest = threads / width, height = std::min(rest, std::bit_floor(grid[1]));
      const Size3 shape{width, height, rest / height};
      if (width <= grid[0] && shape[2] <= grid[2] && shape != launch.group()) shapes.push_back(shape);
    }
  }
  std::ranges::sort(shapes, {}, [](const Size3& shape) { return std::pair(backend::volume(shape), shape); });
  return shapes;
}

/// Fast math may round differently for another shape, so real numbers need only agree to a share of the largest.
bool agree(const Array& actual, const Array& expected) {
  if (actual.bytes == expected.bytes) return true;
  const ElementType& type = *expected.type;
  if (!type.isReal()) return false;
  double largest = 0, difference = 0;
  for (size_t at = 0; at < expected.bytes.size(); at += type.size) {
    const double a = type.load(&actual.bytes[at]), e = type.load(&expected.bytes[at]);
    if (std::isnan(a) != std::isnan(e)) return false;
    if (std::isfinite(e)) largest = std::max(largest, std::abs(e));
    difference = std::fmax(difference, std::abs(a - e));
  }
  return difference <= largest * (type.size == 4 ? 1e-4 : 1e-2);
}

class Bench {
 public:
  Bench(const LaunchOptions& options, const BenchOptions& timing) : timing_(timing), launch_(options) {
    // The first launch has the arguments as given, and nothing is timed unless it succeeds.
    launch_.run(launch_.group());
    launch_.save();
    if (timing.sweep) expected_ = outputs();
    flusher_.emplace(launch_.device());
  }

  void report(bool json) {
    const Samples samples = time(launch_.group());
    const double rate = bytesMoved() / samples.median();
    const double copyRate = 2.0 * launch::CacheFlusher::kBytes / Samples(3, [&] { return flusher_->flush(); }).median();
    constexpr const char* kChecks[] = {"off", "bounds", "all"};
    const char *cache = timing_.cold ? "cold" : "warm", *check = kChecks[static_cast<size_t>(options().check)];
    Json result = {{"kernel", launch_.kernelName()},
                   {"device", launch_.deviceName()},
                   {"grid", launch_.grid()},
                   {"group", launch_.group()},
                   {"check", check},
                   {"cache", cache},
                   {"samples", timing_.samples},
                   {"seconds", samples.json()},
                   {"bytes", bytesMoved()},
                   {"bytes_per_second", rate},
                   {"copy_bytes_per_second", copyRate},
                   {"share_of_copy_rate", rate / copyRate}};
    std::string text = fmt::format("{} on {}: {} threads in groups of {}; checks: {}; {} cache; {} samples\n",
                                   launch_.kernelName(), launch_.deviceName(), toString(launch_.grid()),
                                   toString(launch_.group()), check, cache, timing_.samples);
    text += fmt::format("median {:.4f} ms, interquartile range {:.4f} ms, from {:.4f} to {:.4f} ms\n",
                        samples.median() * 1e3, samples.spread() * 1e3, samples.quantile(0) * 1e3,
                        samples.quantile(1) * 1e3);
    text += fmt::format("{:.1f} GB/s for {} bytes: {:.0f}% of the device's copy rate of {:.1f} GB/s\n", rate * 1e-9,
                        bytesMoved(), 100 * rate / copyRate, copyRate * 1e-9);
    if (!json) fmt::print("{}", text);
    if (timing_.sweep) text = sweep(result);
    if (json) printJson(result);
    if (!json && timing_.sweep) fmt::print("\n{}", text);
  }

 private:
  Samples time(const Size3& group) {
    return {timing_.samples, [&] {
              if (timing_.cold) flusher_->flush();
              return launch_.run(group);
            }};
  }

  uint64_t bytesMoved() const {
    uint64_t bytes = 0;
    for (const Launch::Argument& argument : launch_.arguments()) {
      bytes += argument.initial.bytes.size() * (argument.use.read + argument.use.written);
    }
    return timing_.bytes != 0 ? timing_.bytes : bytes;
  }

  std::vector<Array> outputs() {
    std::vector<Array> result;
    for (const Launch::Argument& argument : launch_.arguments()) {
      if (argument.use.written) result.push_back(argument.contents());
    }
    return result;
  }

  /// Adds to `result`, and returns the text. Many kernels are right for one shape only, so each shape's output is
  /// compared with the first launch's.
  std::string sweep(Json& result) {
    tools::Chart chart{
        fmt::format("{} on {}: median time by threadgroup shape", launch_.kernelName(), launch_.deviceName()), " us"};
    std::vector<std::string> failed;
    std::optional<size_t> best;
    bool anyDiffers = false;
    result["fastest_group"] = nullptr;
    for (const Size3& shape : shapesToTry(launch_)) {
      Json& entry = result["sweep"].emplace_back(Json{{"group", shape}});
      try {
        launch_.reset();
        launch_.run(shape);
        const bool same = std::ranges::equal(outputs(), expected_, agree);
        const Samples samples = time(shape);
        entry.update({{"seconds", samples.json()}, {"same_output", same}});
        chart.bars.push_back({toString(shape) + (same ? "" : "*"), samples.median() * 1e6});
        anyDiffers |= !same;
        if (same && (!best || chart.bars.back().value < chart.bars[*best].value)) {
          best = chart.bars.size() - 1;
          result["fastest_group"] = shape;
        }
      } catch (const PrintedError& error) {
        entry["error"] = error.what();
        failed.push_back(toString(shape));
      }
    }
    if (best) chart.bars[*best].highlighted = true;
    if (!timing_.svg.empty()) chart.writeSvg(timing_.svg);
    std::string text = chart.text();
    if (best) text += fmt::format("Fastest: {}\n", chart.bars[*best].label);
    if (anyDiffers)
      text += fmt::format("* The output differs from that with groups of {}.\n", toString(launch_.group()));
    return failed.empty() ? text : text + fmt::format("Failed, and not timed: {}\n", listOf(failed));
  }

  const BenchOptions& timing_;
  Launch launch_;
  std::vector<Array> expected_;
  std::optional<launch::CacheFlusher> flusher_;
};

}  // namespace

int bench(const LaunchOptions& options, const BenchOptions& timing, bool json) {
  setCompileMode(CompileMode::exact);
  Bench(options, timing).report(json);
  return kSuccess;
}

}  // namespace smelt::cli
