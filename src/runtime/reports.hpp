#pragma once

#include <functional>
#include <optional>
#include <span>

#include "runtime/specialize/pipeline.hpp"
#include "support/error.hpp"

namespace smelt::runtime {

/// The dispatch that a Report::dispatch number stands for.
struct ReportedDispatch {
  Pipeline& pipeline;
  const backend::Binary& binary;
  const backend::Launch& launch;
};
using DispatchOf = std::function<ReportedDispatch(uint32_t)>;

void printLogs(std::span<const backend::Report> pieces, bool overflowed, const DispatchOf& dispatchOf);

/// Turns faults into words. Prints warnings, once for each line of a pipeline. Returns, without printing it, the error
/// that must fail the command buffer, if there is one. Doubted reads that are not settled go into that error.
std::optional<Error> explainFaults(std::span<const backend::Report> faults, bool areSettled,
                                   const DispatchOf& dispatchOf);

}  // namespace smelt::runtime
