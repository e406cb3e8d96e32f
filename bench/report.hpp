#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace smelt::bench {

enum Column : uint8_t { kUnchecked, kChecked, kChanging, kPeer, kLibrary, kColumnCount };

struct Row {
  const Benchmark* benchmark;
  std::array<std::optional<double>, kColumnCount> seconds;  // medians, of right results only
};

struct Report {
  std::string device;
  std::array<std::string, kColumnCount> columns{"unchecked", "checked", "changing", "peer", "library"};
  std::optional<double> firstResultSeconds;
  std::vector<Row> rows;
};

void printHeading(const Report& report);
void printRow(const Row& row);
void printMeans(const Report& report);
void printJson(const Report& report);
/// Draws the speed with checks on against the peer's, as SVG.
void writeChart(const Report& report, const std::string& path);

}  // namespace smelt::bench
