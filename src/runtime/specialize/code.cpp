#include "runtime/specialize/code.hpp"

#include <algorithm>
#include <thread>

#include "compiler/library/compile.hpp"
#include "devices/host.hpp"
#include "runtime/settings.hpp"
#include "runtime/trace.hpp"
#include "support/caught.hpp"
#include "support/compiler_thread.hpp"
#include "support/switches.hpp"

namespace smelt::runtime {
namespace {

uint32_t newId() {
  static std::atomic<uint32_t> count = 0;
  return count++;
}

backend::Target targetOf(const backend::Device& device) {
  backend::Target target = device.target();
  if (target.kind == backend::Target::Kind::cpu && isOn(Switch::cpu)) target.processor = valueOf(Switch::cpu);
  target.hasLines = target.kind == backend::Target::Kind::cuda && keepsLines();
  return target;
}

std::string describe(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Binary& binary) {
  if (variant.isQuick) return "quick code for every launch";
  std::string unproved;
  for (size_t parameter = 0; parameter < kernel.uses.size(); ++parameter) {
    const backend::BindingFacts facts = variant.binding(parameter);
    if (kernel.uses[parameter].used() && !facts.scalar && !facts.fits)
      unproved += " " + kernel.signature.parameters[parameter].name;
  }
  return fmt::format("code for the device: {} of {} integers folded, {} checks{}{}",
                     std::ranges::count(variant.fields, true, &backend::FieldFacts::folded), kernel.fields.size(),
                     binary.sites.size(), unproved.empty() ? "" : "; not proved in bounds:", unproved);
}

}  // namespace

Code::Code(std::shared_ptr<const backend::Kernel> kernel, backend::Variant variant, backend::Device& device)
    : kernel_(std::move(kernel)), variant_(std::move(variant)), device_(device), id_(newId()) {}

// Waiting for another thread's compile is like one's own: it is explained on a terminal, and can be cancelled.
std::unique_lock<std::mutex> Code::awaitTurn() {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock())
    onCompilerThread([&] {
      noteActivity(fmt::format("kernel '{}', on another thread", kernel_->signature.name));
      while (!std::unique_lock(mutex_, std::try_to_lock)) {
        throwIfCompileCancelled();
        std::this_thread::sleep_for(std::chrono::microseconds(500));
      }
    });
  return lock;
}

void Code::compile() {
  const std::unique_lock lock = awaitTurn();
  if (executable_) return;
  const uint64_t start = backend::hostTime();
  backend::Binary binary = runtime::compile(*kernel_, variant_, targetOf(device_));
  if (isOn(Switch::ptx) && !kernel_->isFaithful)
    runtime::compile(*kernel_, variant_, {backend::Target::Kind::cuda, "sm_90a"});
  executable_ = assemble(std::move(binary));
  if (trace::enabled()) {
    const std::string detail = describe(*kernel_, variant_, executable_->binary());
    trace::add({"compile", kernel_->signature.name, {start, backend::hostTime()}, 0, detail});
  }
}

std::shared_ptr<backend::Executable> Code::assemble(backend::Binary binary) const {
  const backend::Target target = device_.target();
  if (target.kind == backend::Target::Kind::cpu) return device_.assemble(std::move(binary));
  const auto executable = std::make_shared<std::shared_ptr<backend::Executable>>();
  onAbandonableThread(
      [executable, target, &device = device_, isQuick = variant_.isQuick, binary = std::move(binary)]() mutable {
        noteActivity(fmt::format("kernel '{}', in the NVIDIA driver", binary.kernelName));
        if (isQuick) {
          std::string code = assembled(binary.code, fmt::format("{} {}", target.processor, device.info().driverVersion),
                                       [&] { return device.quickMachineCode(binary.code); });
          if (!code.empty()) binary.code = std::move(code);
        }
        *executable = device.assemble(std::move(binary));
      });
  return *executable;
}

void Code::load() {
  compile();
  const std::lock_guard lock(mutex_);
  if (isLoaded_) return;
  if (const std::optional<Error> refusal = caught([&] { device_.load(*executable_); })) {
    backend::Target plainer = targetOf(device_);
    plainer.processor = binary().cuda.fallbackProcessor;
    if (plainer.processor.empty()) rethrow(refusal);
    executable_ = assemble(runtime::compile(*kernel_, variant_, plainer));
    device_.load(*executable_);
  }
  logs_ = std::ranges::count(binary().sites, backend::Site::Kind::logMessage, &backend::Site::kind) != 0;
  isLoaded_ = true;
}

const Code& Code::treating(backend::Strays strays) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Code>& other = treatments_[strays];
  if (!other) {
    backend::Variant variant = variant_;
    variant.strays = strays;
    other = std::make_unique<Code>(kernel_, std::move(variant), device_);
  }
  lock.unlock();
  other->load();
  return *other;
}

}  // namespace smelt::runtime
