// The ways to run a workload: Smelt and its peers. Failures are thrown.
#pragma once

#include "smelt/options.hpp"
#include "workloads.hpp"

namespace MTL {
class Device;
}

namespace smelt::bench {

/// A workload with its buffers on a device.
class Job {
 public:
  virtual ~Job() = default;
  /// Launches `count` times, waits, and returns the seconds that the device's clock gives for it all.
  virtual double run(int count) = 0;
  /// The same, with no timing that can be left out.
  virtual void submit(int count) { run(count); }
  /// Launches as a smaller workload of the same kernel would, on this one's buffers.
  virtual void runAs(const Workload& /*smaller*/) {}
  /// Gives the output buffer its first contents again, launches once and returns what it then holds.
  virtual Words result() = 0;
};

struct Runner {
  std::string name;
  /// Returns null for a workload that this runner does not do. The workload must outlive the job.
  std::function<std::unique_ptr<Job>(const Workload&)> load;
};

enum class Offsets : bool { fixed, moving };
Runner smeltRunner(MTL::Device* device, Check check, Offsets offsets = Offsets::fixed);
/// The seconds from a small kernel's source to its checked result.
double firstResultSeconds(MTL::Device* device);

/// `vendor` is "PoCL" or "Oclgrind".
Runner openClRunner(const std::string& vendor);
Runner memcpyRunner();

Runner nvccRunner(int ordinal);
/// The driver's copy, and cuBLAS for products of halves and bfloats.
Runner cudaLibraryRunner(int ordinal);

}  // namespace smelt::bench
