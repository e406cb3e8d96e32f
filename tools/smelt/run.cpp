#include <cmath>

#include "json.hpp"
#include "launch.hpp"

namespace smelt::cli {
namespace {

/// Enough of an array to see at a glance whether it is plausible.
struct Summary {
  explicit Summary(const Array& array) {
    constexpr size_t kShown = 8;
    double sum = 0;
    for (size_t index = 0; index < array.count(); ++index) {
      const char* element = &array.bytes[index * array.type->size];
      if (index < kShown) first.push_back(array.type->format(element));
      const double value = array.type->load(element);
      if (!std::isfinite(value)) {
        ++notFinite;
        continue;
      }
      least = std::fmin(least, value);
      most = std::fmax(most, value);
      sum += value;
    }
    mean = sum / static_cast<double>(array.count() - notFinite);
    if (array.count() > kShown) first.emplace_back("...");
  }

  std::vector<std::string> first;
  double least = NAN, most = NAN, mean = NAN;  // of the finite elements
  size_t notFinite = 0;
};

}  // namespace

int run(const LaunchOptions& options, bool json) {
  Launch launch(options);
  const double seconds = launch.run(launch.group());
  launch.save();

  std::string text = fmt::format("{} on {}: {} threads in groups of {}, {:.3f} ms\n", launch.kernelName(),
                                 launch.deviceName(), toString(launch.grid()), toString(launch.group()), seconds * 1e3);
  Json outputs = Json::object();
  for (const Launch::Argument& argument : launch.arguments()) {
    const bool saved = !argument.savePath.empty();
    if (!argument.use.written && !saved) continue;
    const Array array = argument.contents();
    const Summary summary(array);
    outputs[argument.parameter.name] = {{"type", array.type->name},
                                        {"shape", array.shape},
                                        {"min", summary.least},
                                        {"max", summary.most},
                                        {"mean", summary.mean},
                                        {"not_finite", summary.notFinite},
                                        {"file", saved ? Json(argument.savePath) : Json()}};
    text += fmt::format("{} ({}) = [{}]\n  min {:.6g}, max {:.6g}, mean {:.6g}{}{}\n", argument.parameter.name,
                        array.description(), listOf(summary.first), summary.least, summary.most, summary.mean,
                        summary.notFinite != 0 ? fmt::format(", {} NaN or infinite", summary.notFinite) : "",
                        saved ? "; saved in " + argument.savePath : "");
  }
  if (json) {
    printJson({{"kernel", launch.kernelName()},
               {"device", launch.deviceName()},
               {"grid", launch.grid()},
               {"group", launch.group()},
               {"seconds", seconds},
               {"outputs", outputs}});
  } else {
    fmt::print("{}", text);
  }
  return kSuccess;
}

}  // namespace smelt::cli
