#pragma once

#include <optional>
#include <string>
#include <vector>

namespace smelt::tools {

/// A chart of horizontal bars that start at zero.
struct Chart {
  struct Bar {
    std::string label;
    double value;
    bool highlighted = false;
  };

  std::string title;
  std::string unit;                 // follows each value
  std::optional<double> reference;  // drawn as a line in SVG
  std::vector<Bar> bars;

  std::string text() const;
  /// Throws Error if the file cannot be written.
  void writeSvg(const std::string& path) const;
};

}  // namespace smelt::tools
