#include "chart.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "support/error.hpp"

namespace smelt::tools {
namespace {

double longest(const Chart& chart) {
  double result = chart.reference.value_or(1e-30);
  for (const Chart::Bar& bar : chart.bars) result = std::max(result, bar.value);
  return result;
}

std::string escaped(const std::string& text) {
  std::string result;
  for (const char c : text) result += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string{c};
  return result;
}

}  // namespace

std::string Chart::text() const {
  constexpr int kWidth = 40;
  const double scale = kWidth / longest(*this);
  std::string result = title + "\n";
  for (const Bar& bar : bars) {
    const std::string line(std::lround(bar.value * scale), bar.highlighted ? '#' : '=');
    result += fmt::format("{:>12} {:{}} {:.2f}{}\n", bar.label, line, kWidth, bar.value, unit);
  }
  return result;
}

void Chart::writeSvg(const std::string& path) const {
  constexpr int kLeft = 140, kTop = 40, kWidth = 500, kPitch = 22;
  const double scale = kWidth / longest(*this);
  const size_t bottom = kTop + bars.size() * kPitch;
  std::ofstream file(path);
  file << fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">{}</text>
)",
      bottom + 12, escaped(title));
  if (reference) {
    file << fmt::format("<path d=\"M{:.1f} {}V{}\" stroke=\"#999\"/>\n", kLeft + *reference * scale, kTop - 4, bottom);
  }
  int y = kTop;
  for (const Bar& bar : bars) {
    file << fmt::format(R"(<text x="{0}" y="{1}" text-anchor="end">{2}</text>
<rect x="{3}" y="{4}" width="{5:.1f}" height="16" fill="{6}"/>
<text x="{7:.1f}" y="{1}">{8:.2f}{9}</text>
)",
                        kLeft - 8, y + 13, escaped(bar.label), kLeft, y, bar.value * scale,
                        bar.highlighted ? "#d9611c" : "#4878a8", kLeft + bar.value * scale + 6, bar.value,
                        escaped(unit));
    y += kPitch;
  }
  if (!(file << "</svg>\n").flush()) fail(ErrorKind::misuse, "cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace smelt::tools
