#include "abi/describe.hpp"

#include "abi/tensor.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace smelt::backend {

/// Undoes the numbering of compiler/passes/bind_arguments.cpp.
std::string describeThread(const Report& report, const Binary& binary, const Launch& launch) {
  Size3 position{};
  uint32_t index = report.thread;
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint32_t origin = report.group[axis] * launch.group[axis];
    const uint32_t extent =
        binary.packsEdgeGroups ? std::min(launch.group[axis], launch.threads[axis] - origin) : launch.group[axis];
    position[axis] = origin + index % extent;
    index /= extent;
  }
  return fmt::format("thread ({}, {}, {})", position[0], position[1], position[2]);
}

uint64_t bindingOffset(const Report& report, const Launch& launch) {
  return report.object < launch.bindings.size() ? launch.bindings[report.object].bound.start : 0;
}

std::string describeMisuse(const Site& site, const Report& report) {
  std::string text = site.text;
  const auto fill = [&](const std::string& gap, const std::string& words) {
    if (const size_t at = text.find(gap); at != std::string::npos) text.replace(at, gap.size(), words);
  };
  for (const auto& [index, number] : {std::pair(0, report.value), std::pair(1, report.length)}) {
    fill(fmt::format("{{{}}}", index), std::to_string(static_cast<int64_t>(number)));
    const TensorElement* element = findTensorElement(number);
    fill(fmt::format("{{{}:type}}", index), element ? element->spelling : "of another kind");
  }
  return text;
}

std::string describeObject(const Report& report, const Kernel& kernel, const Binary& binary, const Launch& launch) {
  using Kind = Object::Kind;
  const Object& object = binary.objects.at(report.object);
  if (object.kind == Kind::liveBuffer && report.length == 0) return "a pointer that is null or in no live buffer";
  std::string what;
  if (object.kind == Kind::parameter) {
    const msl::Parameter& parameter = kernel.signature.parameters[report.object];
    const msl::Table table =
        (parameter.isLayout() ? kernel.signature.parameters[parameter.layoutOf] : parameter).table();
    what = fmt::format("'{}' [[{}({})]]", object.name, spelling(table), parameter.slot);
    if (const uint64_t start = bindingOffset(report, launch); start != 0)
      return fmt::format("{}, whose length is {} bytes (bound at offset {} of a buffer of {} bytes)", what,
                         report.length - start, start, report.length);
  } else if (object.kind == Kind::liveBuffer) {
    what = "a buffer reached through a pointer in memory";
  } else {
    const char* space = object.kind == Kind::thread     ? "thread"
                        : object.kind == Kind::constant ? "constant"
                                                        : "threadgroup";
    what =
        object.name.empty() ? fmt::format("{} memory", space) : fmt::format("the {} variable '{}'", space, object.name);
  }
  return fmt::format("{}, whose length is {} bytes", what, report.length);
}

}  // namespace smelt::backend
