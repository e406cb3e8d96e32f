// The part of Executor that collects what kernels reported, and settles their doubted reads.
#include "abi/reporting.hpp"
#include "runtime/reports.hpp"
#include "runtime/schedule/executor.hpp"

namespace smelt::runtime {
namespace {

using backend::Report;

/// Whether one of `later` writes what `own` reads of a buffer.
bool mayOverwrite(std::span<const Touch> later, std::span<const Touch> own, const backend::BoundParameter& bound) {
  return std::ranges::any_of(own, [&](const Touch& read) {
    return read.buffer->address() == bound.address && std::ranges::any_of(later, [&](const Touch& write) {
             return write.written.movedBy(write.buffer->address()).overlaps(read.used.movedBy(bound.address));
           });
  });
}

/// How a dispatch can be rehearsed once the commands up to `last` have run too, if at all.
std::optional<backend::Strays> rehearsalOf(const Plan& plan, size_t index, size_t last) {
  const Plan::Step& step = plan.step(index);
  const std::span<const Touch> later = plan.touches(index + 1, last);
  bool writesAnywhere = false;
  for (size_t after = index + 1; after < last; ++after)
    writesAnywhere |= plan.step(after).code && plan.step(after).code->kernel().writesThroughPointers;
  const bool writesAtAll =
      writesAnywhere || std::ranges::any_of(later, [](const Touch& touch) { return !touch.written.empty(); });
  const auto isStale = [&](uint32_t parameter) {
    const backend::Binding& binding = step.launch.bindings[parameter];
    return binding.bytes.empty() &&
           (writesAnywhere || mayOverwrite(later, plan.touches(index, index + 1), binding.bound));
  };
  const backend::Binary& binary = step.code->binary();
  if ((step.code->kernel().followsPointers && writesAtAll) || std::ranges::any_of(binary.steering, isStale))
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

Error Executor::stopError(const Watch::Stop& stop) const {
  const auto* dispatch = stop.lateDispatch && *stop.lateDispatch < list().commands.size()
                             ? std::get_if<Dispatch>(&list().commands[*stop.lateDispatch])
                             : nullptr;
  if (!dispatch) return {ErrorKind::timeout, "stopped, because it was cancelled or the process is exiting"};
  return {ErrorKind::timeout, fmt::format("kernel '{}' was stopped after running for more than {} s (SMELT_TIMEOUT)",
                                          dispatch->pipeline->kernel().signature.name, timeout_)};
}

void Executor::rehearse(Lane& lane, size_t index, backend::Strays how, Watch::Terms terms,
                        std::vector<Report>& faults) {
  const Code& code = plan_.step(index).code->treating(how);
  std::vector<std::byte> arguments;
  plan_.pack(index, code, lane.stream(), arguments);
  lane.submit({}, std::move(terms), [&] { lane.stream().launch(code.executable(), arguments, backend::kAlone); });
  const Lane::Ending ending = lane.finish();
  for (const Report& report : lane.takeFiled().faults)
    if ((report.site & (backend::kValueUsed | backend::kValueLost)) != 0) faults.push_back(report);
  rethrow(ending.failure);
  if (ending.stop && !ending.stop->hadFailed) throw stopError(*ending.stop);
}

void Executor::beginEarlyRehearsal() {
  // A GPU loads no code while a kernel runs.
  const std::optional<uint32_t> running =
      device_.info().sharesHostMemory ? lane_.stream().runningDispatch() : std::nullopt;
  if (!running) return;
  earlyRehearsalIsOver_ = false;
  // The batch ends with this dispatch, and nothing changes until endEarlyRehearsal has returned.
  earlyRehearsal_ = std::async(std::launch::async | std::launch::deferred, [this, index = *running] {
    Lane beside(device_.backend(), nullptr);
    std::vector<Report> faults;
    // It may be cut short, or have a problem that the ordinary rehearsal will meet too.
    if (caught(
            [&] { rehearse(beside, index, backend::Strays::rehearse, {.cancelled = &earlyRehearsalIsOver_}, faults); }))
      faults.clear();
    if (!faults.empty()) std::atomic_ref(lane_.stream().reports().failed) = 1;
    return faults;
  });
}

std::vector<Report> Executor::endEarlyRehearsal() {
  if (!earlyRehearsal_.valid()) return {};
  earlyRehearsalIsOver_ = true;
  return earlyRehearsal_.get();
}

bool Executor::settleDoubts(Lane::Filed& filed, const Batch& batch) {
  const auto hasFailed = [&] { return std::ranges::any_of(filed.faults, backend::isFailure, &Report::site); };
  for (size_t index = batch.first; index < batch.last; ++index) {
    const bool wentBeyond = isDoubted(filed.status, index, true);
    if (!plan_.step(index).code || (!wentBeyond && !isDoubted(filed.status, index, false))) continue;
    if (hasFailed()) return false;
    const auto& dispatch = std::get<Dispatch>(list().commands[index]);
    const auto turn = observer_.takeTurn();
    if (const auto how = rehearsalOf(plan_, index, batch.last))
      rehearse(lane_, index, *how, {.timeout = timeout_, .cancelled = list().cancelled.get()}, filed.faults);
    else if (wentBeyond)
      loseValues(dispatch, index, filed.faults);
    if (!hasFailed()) dispatch.pipeline->expectStrays(plan_.step(index).launch);
  }
  return true;
}

std::optional<Error> Executor::takeReports(const Batch& batch, bool rehearses) {
  const auto dispatchOf = [&](uint32_t index) -> ReportedDispatch {
    if (index < batch.first || index >= batch.last || !plan_.step(index).code) {
      fail(ErrorKind::pageFault, "a kernel overwrote Smelt's own memory; SMELT_CHECK=bounds finds such writes");
    }
    const Plan::Step& step = plan_.step(index);
    return {*std::get<Dispatch>(list().commands[index]).pipeline, step.code->binary(), step.launch};
  };
  const std::vector<Report> early = endEarlyRehearsal();
  Lane::Filed filed = lane_.takeFiled();
  filed.faults.insert(filed.faults.end(), early.begin(), early.end());
  printLogs(filed.logPieces, filed.status.logCount > backend::kMaxLogPieces, dispatchOf);
  const bool areSettled = rehearses && settleDoubts(filed, batch);
  return explainFaults(filed.faults, areSettled, dispatchOf);
}

}  // namespace smelt::runtime
