#include "runtime/reports.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <set>

#include "runtime/log_format.hpp"

namespace smelt::runtime {
namespace {

using backend::Report;
using backend::Site;

constexpr size_t kMostFaultsShown = 8;

/// Undoes the numbering of passes/bind_arguments.cpp.
std::string describeThread(const Report& report, const ReportedDispatch& dispatch) {
  const backend::Launch& launch = dispatch.launch;
  backend::Size3 position{};
  uint32_t index = report.thread;
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint32_t origin = report.group[axis] * launch.group[axis];
    const uint32_t extent = dispatch.binary.packsEdgeGroups
                                ? std::min(launch.group[axis], launch.threads[axis] - origin)
                                : launch.group[axis];
    position[axis] = origin + index % extent;
    index /= extent;
  }
  return fmt::format("thread ({}, {}, {})", position[0], position[1], position[2]);
}

/// The kernel counts from a buffer's start, and the user from the binding's.
uint64_t bindingOffset(const Report& report, const ReportedDispatch& dispatch) {
  if (dispatch.binary.objects.at(report.object).kind != backend::Object::Kind::parameter) return 0;
  const msl::Parameter& parameter = dispatch.kernel.signature.parameters[report.object];
  return parameter.space == msl::Space::threadgroup ? 0 : dispatch.launch.buffers[parameter.slot].offset;
}

std::string describeObject(const Report& report, const ReportedDispatch& dispatch) {
  using Kind = backend::Object::Kind;
  const backend::Object& object = dispatch.binary.objects.at(report.object);
  if (object.kind == Kind::liveBuffer && report.length == 0) return "a pointer that is null or in no live buffer";
  std::string what;
  if (object.kind == Kind::parameter) {
    const msl::Parameter& parameter = dispatch.kernel.signature.parameters[report.object];
    const bool isBuffer = parameter.space != msl::Space::threadgroup;
    what = fmt::format("'{}' [[{}({})]]", object.name, isBuffer ? "buffer" : "threadgroup", parameter.slot);
    if (const uint64_t start = bindingOffset(report, dispatch); start != 0)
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

std::string describeFault(const Report& report, const Site& site, const ReportedDispatch& dispatch) {
  const std::string start = fmt::format("{}: in kernel '{}'", site.place, dispatch.kernel.signature.name);
  if (site.kind == Site::Kind::assertion)
    return fmt::format("{}: assertion failed in {}: {}", start, describeThread(report, dispatch), site.text);
  const bool isInside = report.value < report.length && report.size <= report.length - report.value;
  return fmt::format(
      "{}: {}: {} {} {} bytes at offset {} of {}", start, isInside ? "misaligned atomic" : "out of bounds",
      describeThread(report, dispatch), site.kind == Site::Kind::write ? "writes" : "reads", report.size,
      static_cast<int64_t>(report.value - bindingOffset(report, dispatch)), describeObject(report, dispatch));
}

/// The kernel, line and object: reports that share these say the same thing.
std::string identityOf(const Report& report, const Site& site, const ReportedDispatch& dispatch) {
  const std::string line = site.place.substr(0, site.place.rfind(':'));
  return fmt::format("{} {} {} {}", dispatch.kernel.signature.name, line, static_cast<int>(site.kind),
                     site.kind == Site::Kind::assertion ? site.text : dispatch.binary.objects.at(report.object).name);
}

bool isFirstWarning(const std::string& identity) {
  static std::mutex& mutex = *new std::mutex;  // never destroyed: queues may be running when the process exits
  static auto& warned = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return warned.insert(identity).second;
}

void printLogs(std::span<const Report> pieces, const std::function<ReportedDispatch(uint32_t)>& dispatchOf) {
  std::map<std::array<uint32_t, 5>, std::vector<LogArgument>> pending;  // by thread
  for (const Report& piece : pieces) {
    const ReportedDispatch dispatch = dispatchOf(piece.dispatch);
    const Site& site = dispatch.binary.sites.at(piece.site);
    std::vector<LogArgument>& arguments =
        pending[{piece.dispatch, piece.group[0], piece.group[1], piece.group[2], piece.thread}];
    switch (site.kind) {
      case Site::Kind::logSigned: arguments.emplace_back(static_cast<int64_t>(piece.value)); break;
      case Site::Kind::logUnsigned: arguments.emplace_back(uint64_t{piece.value}); break;
      case Site::Kind::logFloat:
        arguments.emplace_back(std::bit_cast<float>(static_cast<uint32_t>(piece.value)));
        break;
      case Site::Kind::logString: arguments.emplace_back(site.text); break;
      default:
        printMessage("log", fmt::format("{}: kernel '{}', {}: {}", site.place, dispatch.kernel.signature.name,
                                        describeThread(piece, dispatch), formatLog(site.text, arguments)));
        arguments.clear();
    }
  }
}

}  // namespace

std::optional<Error> explainReports(std::span<const Report> faults, std::span<const Report> logPieces,
                                    bool logOverflowed, const std::function<ReportedDispatch(uint32_t)>& dispatchOf) {
  printLogs(logPieces, dispatchOf);
  if (logOverflowed)
    printMessage("warning",
                 fmt::format("kernels logged more than {} values and messages at once; the rest were dropped",
                             backend::kMaxLogPieces));

  std::vector<Report> ordered(faults.begin(), faults.end());
  std::ranges::sort(ordered, {}, [](const Report& report) {
    return std::tuple((report.site & backend::kToleratedSite) != 0, report.dispatch, report.site);
  });
  std::set<std::string> failed;
  std::string message;
  for (const Report& report : ordered) {
    const ReportedDispatch dispatch = dispatchOf(report.dispatch);
    const Site& site = dispatch.binary.sites.at(report.site & ~backend::kToleratedSite);
    const std::string identity = identityOf(report, site, dispatch);
    if ((report.site & backend::kToleratedSite) == 0) {
      if (failed.insert(identity).second && failed.size() <= kMostFaultsShown)
        message += describeFault(report, site, dispatch) + "\n";
    } else if (!failed.contains(identity) && isFirstWarning(identity)) {
      const bool isOwn = dispatch.binary.objects.at(report.object).kind == backend::Object::Kind::thread;
      printMessage(
          "warning",
          describeFault(report, site, dispatch) +
              (isOwn ? "; it touched nothing, and is tolerated because the variable is the thread's own"
               : static_cast<int64_t>(report.value) < 0
                   ? "; it gave zero, and is tolerated because a Mac packs what setBytes gives among other bytes"
                   : "; it gave zero, and is tolerated because it stays within the buffer's last 16 KiB page"));
    }
  }
  if (failed.empty()) return std::nullopt;
  if (failed.size() > kMostFaultsShown)
    message += fmt::format("and faults at {} more places\n", failed.size() - kMostFaultsShown);
  message.pop_back();
  return Error(ErrorKind::pageFault, message);
}

}  // namespace smelt::runtime
