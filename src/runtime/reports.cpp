#include "runtime/reports.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "abi/describe.hpp"
#include "abi/reporting.hpp"
#include "abi/texture_shape.hpp"
#include "runtime/log_format.hpp"

namespace smelt::runtime {
namespace {

using backend::Report;
using backend::Site;

constexpr size_t kMostFaultsShown = 8;

constexpr const char* kUsed = "reaches a buffer, an address or a branch";

const Site& siteOf(const Report& report, const ReportedDispatch& dispatch) {
  return dispatch.binary.sites.at(report.site & backend::kSiteIndex);
}

bool isInside(const Report& report) {
  return backend::bytesInside(report.value, report.size, report.length) == report.size;
}

bool isVerdict(const Report& report) { return (report.site & (backend::kValueUsed | backend::kValueLost)) != 0; }

std::string describeFault(const Report& report, const ReportedDispatch& dispatch) {
  const Site& site = siteOf(report, dispatch);
  const backend::Kernel& kernel = dispatch.pipeline.kernel();
  const std::string start = fmt::format("{}: in kernel '{}'", site.place, kernel.signature.name);
  if (isVerdict(report)) return start + ": out of bounds: a thread reads outside its buffer or variable";
  const std::string thread = describeThread(report, dispatch.binary, dispatch.launch);
  if (site.kind == Site::Kind::assertion)
    return fmt::format("{}: assertion failed in {}: {}", start, thread, site.text);
  if (site.kind == Site::Kind::misuse)
    return fmt::format("{}: {} {}", start, thread, backend::describeMisuse(site, report));
  if (site.kind == Site::Kind::texture) {
    const auto fault = static_cast<backend::TextureFault>(report.object >> backend::kTextureFaultShift);
    const auto message = backend::describe(
        {fault, report.object & backend::TextureLayout::kNoParameter, report.value, report.length}, kernel.signature);
    return fmt::format("{}: {}{} {}; {}", start, fault == backend::TextureFault::strayWrite ? "out of bounds: " : "",
                       thread, message.action, message.hint);
  }
  return fmt::format("{}: {}: {} {} {} bytes at offset {} of {}", start,
                     isInside(report) ? "misaligned atomic" : "out of bounds", thread,
                     site.kind == Site::Kind::write ? "writes" : "reads", report.size,
                     static_cast<int64_t>(report.value - bindingOffset(report, dispatch.launch)),
                     describeObject(report, kernel, dispatch.binary, dispatch.launch));
}

/// Why a read fails. `access` may be another thread's, at the same place.
std::string describeReason(const Report& failure, const Report& access, const ReportedDispatch& dispatch) {
  if ((failure.site & backend::kValueLost) != 0)
    return "; Smelt lost sight of the value, as it does in threadgroup memory, so it may have been used";
  if ((failure.site & backend::kValueUsed) != 0) {
    const std::string user = describeThread(failure, dispatch.binary, dispatch.launch);
    return failure.dispatch == access.dispatch && user == describeThread(access, dispatch.binary, dispatch.launch)
               ? fmt::format("; the value {}", kUsed)
               : fmt::format("; in {}, such a value {}", user, kUsed);
  }
  const bool isDoomed = backend::isFailure(failure.site) && siteOf(failure, dispatch).kind == Site::Kind::read &&
                        !isInside(failure) && dispatch.launch.check == Check::bounds;
  return isDoomed ? fmt::format("; the value {}", kUsed) : "";
}

/// The report that has the details of a verdict's read. If there was no room for one, the verdict itself.
const Report& readOf(const Report& verdict, std::span<const Report> faults, const DispatchOf& dispatchOf) {
  const auto likeness = [&](const Report& read) {
    const uint32_t differences = read.site ^ verdict.site;
    const bool isSame = !backend::isFailure(read.site) && (differences & backend::kSiteIndex) == 0 &&
                        &dispatchOf(read.dispatch).binary == &dispatchOf(verdict.dispatch).binary;
    return std::tuple(isSame, isSame ? (differences & backend::kBeyondPage) == 0 : &read == &verdict,
                      read.dispatch == verdict.dispatch);
  };
  return *std::ranges::max_element(faults, {}, likeness);
}

/// The line and object: a pipeline's reports that share these say the same thing.
std::string identityOf(const Report& report, const ReportedDispatch& dispatch) {
  const Site& site = siteOf(report, dispatch);
  const std::string line = site.place.substr(0, site.place.rfind(':'));
  if (site.kind == Site::Kind::texture) return fmt::format("{} texture {}", line, report.object);
  const bool hasObject = site.kind != Site::Kind::assertion && site.kind != Site::Kind::misuse && !isVerdict(report);
  return fmt::format("{} {} {}", line, static_cast<int>(site.kind),
                     hasObject ? dispatch.binary.objects.at(report.object).name : site.text);
}

}  // namespace

void printLogs(std::span<const Report> pieces, bool overflowed, const DispatchOf& dispatchOf) {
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
        printMessage(
            "log",
            fmt::format("{}: kernel '{}', {}: {}", site.place, dispatch.pipeline.kernel().signature.name,
                        describeThread(piece, dispatch.binary, dispatch.launch), formatLog(site.text, arguments)));
        arguments.clear();
    }
  }
  if (overflowed)
    printMessage("warning",
                 fmt::format("kernels logged more than {} values and messages at once; the rest were dropped",
                             backend::kMaxLogPieces));
}

std::optional<Error> explainFaults(std::span<const Report> faults, bool areSettled, const DispatchOf& dispatchOf) {
  std::vector<Report> ordered(faults.begin(), faults.end());
  std::ranges::sort(ordered, {}, [](const Report& report) {
    return std::tuple(!backend::isFailure(report.site), report.dispatch, report.site & backend::kSiteIndex,
                      report.site);
  });
  std::set<std::pair<const Pipeline*, std::string>> failed;
  std::string message;
  for (const Report& report : ordered) {
    const Report& access = isVerdict(report) ? readOf(report, ordered, dispatchOf) : report;
    const ReportedDispatch dispatch = dispatchOf(access.dispatch);
    const std::pair identity(&dispatch.pipeline, identityOf(access, dispatch));
    if (backend::isFailure(report.site) || ((report.site & backend::kDoubtedSite) != 0 && !areSettled)) {
      if (failed.insert(identity).second && failed.size() <= kMostFaultsShown)
        message += describeFault(access, dispatch) + describeReason(report, access, dispatchOf(report.dispatch)) + "\n";
    } else if (!failed.contains(identity) && dispatch.pipeline.isFirstWarning(identity.second)) {
      const bool isRead = siteOf(report, dispatch).kind != Site::Kind::texture;
      printMessage("warning",
                   describeFault(report, dispatch) +
                       (isRead ? "; it gave zero, and is tolerated because the value was not seen to be used" : ""));
    }
  }
  if (failed.empty()) return std::nullopt;
  if (failed.size() > kMostFaultsShown)
    message += fmt::format("and faults at {} more places\n", failed.size() - kMostFaultsShown);
  message.pop_back();
  return Error(ErrorKind::pageFault, message);
}

}  // namespace smelt::runtime
