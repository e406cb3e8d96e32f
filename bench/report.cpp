#include "report.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "chart.hpp"

namespace smelt::bench {
namespace {

struct Ratio {
  const char* key;
  const char* heading;
  Column numerator, denominator;
};

constexpr Ratio kRatios[] = {{"speedup_unchecked", "x unchecked", kPeer, kUnchecked},
                             {"speedup_checked", "x checked", kPeer, kChecked},
                             {"speedup_changing", "x changing", kPeer, kChanging},
                             {"check_cost", "check cost", kChecked, kUnchecked},
                             {"speed_against_library", "x library", kLibrary, kChecked}};

struct Mean {
  const char* name;
  Benchmark::Set last;
};

constexpr Mean kMeans[] = {{"basic 8", Benchmark::Set::basic}, {"all 16", Benchmark::Set::further}};

std::optional<double> value(const Ratio& ratio, const Row& row) {
  if (!row.seconds[ratio.numerator] || !row.seconds[ratio.denominator]) return {};
  return *row.seconds[ratio.numerator] / *row.seconds[ratio.denominator];
}

/// Empty unless every kernel of the set was measured.
std::optional<double> value(const Ratio& ratio, const Report& report, const Mean& mean) {
  const auto belongs = [&](const Benchmark& benchmark) { return benchmark.set <= mean.last; };
  double logarithms = 0;
  int count = 0;
  for (const Row& row : report.rows) {
    if (const auto term = value(ratio, row); term && belongs(*row.benchmark)) {
      logarithms += std::log(*term);
      ++count;
    }
  }
  if (count != std::ranges::count_if(benchmarks(), belongs)) return {};
  return std::exp(logarithms / count);
}

int widthOf(size_t column) { return column == kLibrary ? 16 : 11; }

std::string cell(std::optional<double> number, int decimals, double scale = 1) {
  return number ? fmt::format("{:.{}f}", *number * scale, decimals) : "-";
}

}  // namespace

void printHeading(const Report& report) {
  fmt::print("{}: median times in ms, and Smelt's speed as a multiple of {}'s\n", report.device, report.columns[kPeer]);
  if (report.firstResultSeconds) fmt::print("Source to first result: {:.0f} ms\n", *report.firstResultSeconds * 1e3);
  fmt::print("\n{:18}", "");
  for (size_t column = 0; column < kColumnCount; ++column)
    fmt::print("{:>{}}", report.columns[column], widthOf(column));
  for (const Ratio& ratio : kRatios) fmt::print("{:>13}", ratio.heading);
  fmt::print("\n");
}

void printRow(const Row& row) {
  fmt::print("{:18}", row.benchmark->name);
  for (size_t column = 0; column < kColumnCount; ++column) {
    fmt::print("{:>{}}", cell(row.seconds[column], 4, 1e3), widthOf(column));
  }
  for (const Ratio& ratio : kRatios) fmt::print("{:>13}", cell(value(ratio, row), 2));
  fmt::print("\n");
  std::fflush(stdout);
}

void printMeans(const Report& report) {
  for (const Mean& mean : kMeans) {
    fmt::print("{:78}", fmt::format("geometric mean, {}", mean.name));
    for (const Ratio& ratio : kRatios) fmt::print("{:>13}", cell(value(ratio, report, mean), 2));
    fmt::print("\n");
  }
}

void printJson(const Report& report) {
  using Json = nlohmann::ordered_json;
  const auto number = [](std::optional<double> figure) { return figure ? Json(*figure) : Json(); };
  constexpr const char* kKeys[] = {"unchecked_seconds", "checked_seconds", "changing_seconds", "peer_seconds",
                                   "library_seconds"};
  Json json = {{"device", report.device},
               {"peer", report.columns[kPeer]},
               {"library", report.columns[kLibrary]},
               {"first_result_seconds", number(report.firstResultSeconds)}};
  for (const Row& row : report.rows) {
    Json& entry = json["benchmarks"][row.benchmark->name];
    for (size_t column = 0; column < kColumnCount; ++column) entry[kKeys[column]] = number(row.seconds[column]);
    for (const Ratio& ratio : kRatios) entry[ratio.key] = number(value(ratio, row));
  }
  for (const Mean& mean : kMeans) {
    for (const Ratio& ratio : kRatios)
      json["geometric_means"][mean.name][ratio.key] = number(value(ratio, report, mean));
  }
  fmt::print("{}\n", json.dump(2));
}

void writeChart(const Report& report, const std::string& path) {
  tools::Chart chart{
      fmt::format("{}: speed of checked launches that change, {} = 1", report.device, report.columns[kPeer]), "x", 1};
  for (const Row& row : report.rows) {
    const auto speedup = value(kRatios[2], row);
    if (speedup && row.benchmark->set != Benchmark::Set::extra) chart.bars.push_back({row.benchmark->name, *speedup});
  }
  if (const auto mean = value(kRatios[2], report, kMeans[1])) chart.bars.push_back({"geometric mean", *mean, true});
  chart.writeSvg(path);
}

}  // namespace smelt::bench
