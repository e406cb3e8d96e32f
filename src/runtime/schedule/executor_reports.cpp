// The part of Executor that collects what kernels reported, and settles their doubted reads.
#include "abi/reporting.hpp"
#include "runtime/reports.hpp"
#include "runtime/schedule/executor.hpp"

namespace smelt::runtime {
namespace {

using backend::Report;

bool overlap(const Buffer& one, const Buffer& other) {
  return one.address() < other.address() + other.length() && other.address() < one.address() + one.length();
}

/// Null stands for any buffer.
bool mayWrite(const Command& command, const Buffer* buffer) {
  const auto reaches = [&](const Buffer& written) { return !buffer || overlap(written, *buffer); };
  if (const auto* copy = std::get_if<Copy>(&command)) return reaches(*copy->destination);
  if (const auto* fill = std::get_if<Fill>(&command)) return reaches(*fill->destination);
  const auto* dispatch = std::get_if<Dispatch>(&command);
  return dispatch && (dispatch->pipeline->kernel().followsPointers ||
                      std::ranges::any_of(dispatch->arguments, [&](const Argument& argument) {
                        return argument.buffer && argument.written && reaches(*argument.buffer);
                      }));
}

/// How a dispatch can be rehearsed once `later` have run too, if at all.
std::optional<backend::Strays> rehearsalOf(const Dispatch& dispatch, const backend::Binary& binary,
                                           std::span<const Command> later) {
  const backend::Kernel& kernel = dispatch.pipeline->kernel();
  const auto mayHaveChanged = [&](const Buffer* buffer) {
    return std::ranges::any_of(later, [&](const Command& command) { return mayWrite(command, buffer); });
  };
  const auto isStale = [&](uint32_t parameter) {
    const auto bound =
        std::ranges::find(dispatch.arguments, kernel.signature.parameters[parameter].slot, &Argument::slot);
    return bound != dispatch.arguments.end() && bound->buffer && mayHaveChanged(bound->buffer.get());
  };
  if ((kernel.followsPointers && mayHaveChanged(nullptr)) || std::ranges::any_of(binary.steering, isStale))
    return std::nullopt;
  return std::ranges::any_of(binary.scaling, isStale) ? backend::Strays::rehearseWithoutData
                                                      : backend::Strays::rehearse;
}

bool isDoubted(const backend::Status& status, size_t dispatch, bool beyondPage) {
  const uint32_t bit = backend::doubtedBit(dispatch, beyondPage);
  return (status.doubted[bit / 32] >> bit % 32 & 1) != 0;
}

/// With no rehearsal, all of a dispatch's stray values are lost from sight.
void loseValues(const Dispatch& dispatch, size_t index, std::vector<Report>& faults) {
  const size_t count = faults.size();
  for (size_t i = 0; i < count; ++i)
    if (const Report read = faults[i]; read.dispatch == index && (read.site & backend::kBeyondPage) != 0)
      faults.push_back({read.dispatch, (read.site & ~backend::kDoubtedSite) | backend::kValueLost});
  if (faults.size() == count)
    fail(ErrorKind::pageFault, "kernel '{}' reads out of bounds, at a place that too many other reports crowded out",
         dispatch.pipeline->kernel().signature.name);
}

}  // namespace

Executor::Filed Executor::takeFiled() {
  Filed filed;
  backend::Status& status = filed.status;
  device_.backend().read(std::as_writable_bytes(std::span(&status, 1)), stream_->statusAddress());
  backend::Reports& reports = stream_->reports();
  filed.faults.assign(reports.faults, reports.faults + std::min(status.faultCount, backend::kMaxFaults));
  filed.logPieces.assign(reports.logPieces, reports.logPieces + std::min(status.logCount, backend::kMaxLogPieces));
  static const backend::Status kClean{};
  device_.backend().write(stream_->statusAddress(), std::as_bytes(std::span(&kClean, 1)));
  reports.written = reports.failed = reports.doubted = 0;
  return filed;
}

void Executor::rehearse(size_t index, backend::Strays how, double timeout, std::vector<Report>& faults) {
  Pipeline& pipeline = *std::get<Dispatch>(list_->commands[index]).pipeline;
  PreparedLaunch launch = pipeline.prepareAgain(launchOf(index), steps_[index].launch, how);
  completeHeader(launch, index);
  backend::TimeSpan untimed;
  const Ending ending = runWatched(0, timeout, untimed, [&] { stream_->launch(*launch.executable, launch.arguments); });
  for (const Report& report : takeFiled().faults)
    if ((report.site & (backend::kValueUsed | backend::kValueLost)) != 0) faults.push_back(report);
  rethrow(ending.failure);
  if (ending.stop && !ending.stop->hadFailed) throw stopError(*ending.stop, timeout);
}

void Executor::beginEarlyRehearsal() {
  // A GPU loads no code while a kernel runs.
  const std::optional<uint32_t> running = device_.info().sharesHostMemory ? stream_->runningDispatch() : std::nullopt;
  if (!running) return;
  earlyRehearsalIsOver_ = false;
  // The batch ends with this dispatch, and nothing changes until endEarlyRehearsal has returned.
  earlyRehearsal_ = std::async(std::launch::async | std::launch::deferred, [this, index = *running] {
    Executor twin(device_, checking_, track_);
    twin.list_ = list_;
    twin.cancelled_ = &earlyRehearsalIsOver_;
    twin.steps_ = steps_;
    twin.bytes_ = bytes_;
    twin.liveBuffers_ = liveBuffers_;
    twin.liveBufferCount_ = liveBufferCount_;
    std::vector<Report> faults;
    // It may be cut short, or have a problem that the ordinary rehearsal will meet too.
    if (caught([&] { twin.rehearse(index, backend::Strays::rehearse, 0, faults); })) faults.clear();
    if (!faults.empty()) std::atomic_ref(stream_->reports().failed) = 1;
    return faults;
  });
}

std::vector<Report> Executor::endEarlyRehearsal() {
  if (!earlyRehearsal_.valid()) return {};
  earlyRehearsalIsOver_ = true;
  return earlyRehearsal_.get();
}

bool Executor::settleDoubts(Filed& filed, size_t first, size_t last, double timeout) {
  const auto hasFailed = [&] { return std::ranges::any_of(filed.faults, backend::isFailure, &Report::site); };
  for (size_t index = first; index < last; ++index) {
    const bool wentBeyond = isDoubted(filed.status, index, true);
    if (!steps_[index].launch.executable || (!wentBeyond && !isDoubted(filed.status, index, false))) continue;
    if (hasFailed()) return false;
    const auto& dispatch = std::get<Dispatch>(list_->commands[index]);
    if (const auto how = rehearsalOf(dispatch, steps_[index].launch.executable->binary(),
                                     std::span(list_->commands).subspan(index + 1, last - index - 1)))
      rehearse(index, *how, timeout, filed.faults);
    else if (wentBeyond)
      loseValues(dispatch, index, filed.faults);
    if (!hasFailed()) dispatch.pipeline->expectStrays(launchOf(index));
  }
  return true;
}

std::optional<Error> Executor::takeReports(size_t first, size_t last, std::optional<double> rehearsalTimeout) {
  std::map<uint32_t, backend::Launch> launches;
  const auto dispatchOf = [&](uint32_t index) -> ReportedDispatch {
    if (index < first || index >= last || !steps_[index].launch.executable) {
      fail(ErrorKind::pageFault, "a kernel overwrote Smelt's own memory; SMELT_CHECK=bounds finds such writes");
    }
    return {*std::get<Dispatch>(list_->commands[index]).pipeline, steps_[index].launch.executable->binary(),
            launches.try_emplace(index, launchOf(index)).first->second};
  };
  const std::vector<Report> early = endEarlyRehearsal();
  Filed filed = takeFiled();
  filed.faults.insert(filed.faults.end(), early.begin(), early.end());
  printLogs(filed.logPieces, filed.status.logCount > backend::kMaxLogPieces, dispatchOf);
  const bool areSettled = rehearsalTimeout && settleDoubts(filed, first, last, *rehearsalTimeout);
  return explainFaults(filed.faults, areSettled, dispatchOf);
}

}  // namespace smelt::runtime
