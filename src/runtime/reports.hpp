#pragma once

#include <functional>
#include <optional>
#include <span>

#include "devices/device.hpp"
#include "support/error.hpp"

namespace smelt::runtime {

/// The dispatch that a Report::dispatch number stands for.
struct ReportedDispatch {
  const backend::Kernel& kernel;
  const backend::Binary& binary;
  const backend::Launch& launch;
};

/// Turns what kernels reported into words. Prints log messages, and warnings once per source line. Returns, without
/// printing it, the error that must fail the command buffer, if there is one.
std::optional<Error> explainReports(std::span<const backend::Report> faults, std::span<const backend::Report> logPieces,
                                    bool logOverflowed, const std::function<ReportedDispatch(uint32_t)>& dispatchOf);

}  // namespace smelt::runtime
