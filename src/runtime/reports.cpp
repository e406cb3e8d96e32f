#include "runtime/reports.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <set>

#include "abi/describe.hpp"
#include "runtime/log_format.hpp"

namespace smelt::runtime {
namespace {

using backend::Report;
using backend::Site;

constexpr size_t kMostFaultsShown = 8;

std::string describeFault(const Report& report, const Site& site, const ReportedDispatch& dispatch) {
  const std::string start = fmt::format("{}: in kernel '{}'", site.place, dispatch.kernel.signature.name);
  if (site.kind == Site::Kind::assertion)
    return fmt::format("{}: assertion failed in {}: {}", start,
                       describeThread(report, dispatch.binary, dispatch.launch), site.text);
  const bool isInside = report.value < report.length && report.size <= report.length - report.value;
  return fmt::format(
      "{}: {}: {} {} {} bytes at offset {} of {}", start, isInside ? "misaligned atomic" : "out of bounds",
      describeThread(report, dispatch.binary, dispatch.launch), site.kind == Site::Kind::write ? "writes" : "reads",
      report.size, static_cast<int64_t>(report.value - bindingOffset(report, dispatch.kernel, dispatch.launch)),
      describeObject(report, dispatch.kernel, dispatch.binary, dispatch.launch));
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
                                        describeThread(piece, dispatch.binary, dispatch.launch),
                                        formatLog(site.text, arguments)));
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
