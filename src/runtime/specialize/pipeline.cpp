#include "runtime/specialize/pipeline.hpp"

#include <bit>
#include <cmath>

#include "runtime/observer.hpp"
#include "runtime/settings.hpp"
#include "support/caught.hpp"
#include "support/switches.hpp"
#include "support/workers.hpp"

namespace smelt::runtime {
namespace {

using backend::Kernel;
using backend::Launch;
using backend::Span;
using backend::Variant;

constexpr size_t kMostEvaluated = 256;
constexpr size_t kMostStrayingSizes = 64;  // with more, every launch is expected to stray

/// The most time that quick code would take for a launch, as a share of a compile's. The figures are nanoseconds. The
/// CPU's were measured on ggml's and MLX's kernels, and a GPU's are estimates.
double shareOfCompile(const backend::DeviceInfo& device, double simdgroups, double instructionsInEach,
                      const Kernel& kernel) {
  constexpr double kLeastCompile = 20'000'000;
  constexpr double kCompiledInstruction = 250'000;
  const double compile = kLeastCompile + kCompiledInstruction * static_cast<double>(kernel.instructions);
  if (device.multiprocessors == 0) {
    constexpr double kStart = 300;
    constexpr double kInterpreted = 5;
    return simdgroups * (kStart + kInterpreted * instructionsInEach) / compile;
  }
  constexpr double kLaunch = 10'000;
  constexpr double kUnoptimised = 40;
  constexpr double kAtOnce = 16;  // on a multiprocessor
  return (kLaunch + std::ceil(simdgroups / kAtOnce / device.multiprocessors) * kUnoptimised * instructionsInEach) /
         compile;
}

uint64_t mixed(uint64_t hash, uint64_t word) { return std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29); }

uint64_t hashOfGrid(const Launch& launch) {
  uint64_t hash = 0;
  for (size_t axis = 0; axis < 3; ++axis) hash = mixed(hash, uint64_t{launch.threads[axis]} << 32 | launch.group[axis]);
  return hash;
}

uint64_t hashOfSizes(const Launch& launch) {
  uint64_t hash = hashOfGrid(launch);
  for (const backend::Binding& binding : launch.bindings)
    hash = mixed(hash, binding.bound.length - binding.bound.start);
  return hash;
}

Tuning tuningFor(const backend::Device& device, bool ignoresSizes) {
  const bool isCpu = device.target().kind == backend::Target::Kind::cpu;
  constexpr uint32_t kOfPretendedGpu = 132;
  const uint32_t multiprocessors = isCpu && isOn(Switch::ptx) ? kOfPretendedGpu : device.info().multiprocessors;
  return {.streamsStores = isCpu,
          .mergesGroups = (!isCpu || isOn(Switch::ptx)) && !isOn(Switch::noMerging),
          .multiprocessors = isOn(Switch::noDeepUnrolling) ? 0 : multiprocessors,
          .ignoresSizes = ignoresSizes};
}

}  // namespace

Pipeline::Tier Pipeline::forcedTier() {
  const std::string name = valueOf(Switch::tier);
  if (name == "exact") return Tier::exact;
  if (name == "shaped") return Tier::shaped;
  if (name == "quick") return Tier::quick;
  return name == "general" ? Tier::general : Tier::chosen;
}

Pipeline::Pipeline(std::shared_ptr<const Kernel> kernel, backend::Device& device,
                   const std::shared_ptr<const Kernel>& plain)
    : kernel_(std::move(kernel)),
      plain_(plain ? plain : kernel_),
      device_(device),
      tier_(forcedTier()),
      tuning_(tuningFor(device, tier_ == Tier::exact)),
      hasExtents_(!kernel_->isFaithful && !isOn(Switch::noExtents)),
      alwaysFollows_(isOn(Switch::follow)),
      folds_(!isOn(Switch::noFolding)),
      policy_(device.target().kind) {
  if (kernel_->faithful && device.target().kind == backend::Target::Kind::cpu)
    sanitized_ = std::make_shared<Pipeline>(kernel_->faithful, device, kernel_);
  // A GPU's host has idle processors, and many programs make all their pipelines first.
  if (device.target().kind != backend::Target::Kind::cpu && tier_ == Tier::chosen &&
      compileMode() == CompileMode::lazy && kernel_->states.empty() && hasIdleWorker())
    startQuickCode();
}

/// For the most likely launch. Nothing waits for it unless a launch comes to need it.
void Pipeline::startQuickCode() {
  Variant likely{.check = checkLevel(), .suppressed = observer().excusedStrays(), .wholeSimdgroups = true};
  for (const backend::ParameterUse& use : kernel_->uses) likely.bindings.push_back({.scalar = use.scalarBytes != 0});
  likely.fields.resize(kernel_->fields.size());
  inBackground([code = codeOf(policy_.insist(policy_.quickFor(likely)).run)] { caught([&] { code->compile(); }); });
}

std::shared_ptr<Pipeline> Pipeline::sanitized() {
  if (!sanitized_)
    std::call_once(warned_, [&] {
      printMessage("warning", fmt::format("kernel '{}' gets only bounds checks: the sanitizer needs a pipeline made "
                                          "for the CPU while the check level was 'all'",
                                          kernel_->signature.name));
    });
  return sanitized_;
}

Pipeline::Choice::Choice(Pipeline& pipeline, const Launch& launch, std::vector<backend::Extent>& extents)
    : pipeline_(pipeline), lock_(pipeline.mutex_), launch_(launch), extents_(extents) {
  const Kernel& kernel = pipeline.kernel();
  readFields(kernel, launch, pipeline.fields_);
  if (!pipeline.hasExtents_ || launch.threads[0] == 0) {
    constexpr Span kAll{-Span::kFar, Span::kFar};
    extents.clear();
    for (const backend::ParameterUse& use : kernel.uses)
      extents.push_back({use.used() ? kAll : Span{}, use.written ? kAll : Span{}});
  } else {
    sizes_ = &pipeline.evaluated(launch);
    extents = sizes_->extents;
  }
  // A texture's code never leaves it.
  const std::vector<msl::Parameter>& parameters = kernel.signature.parameters;
  for (auto last = parameters.rbegin(); last != parameters.rend() && last->isLayout(); ++last) {
    if (!parameters[last->layoutOf].isTexture()) continue;
    const backend::ParameterUse& use = kernel.uses[last->layoutOf];
    const backend::BoundParameter& bound = launch.bindings[last->layoutOf].bound;
    const Span all{0, static_cast<int64_t>(bound.length - bound.start)};
    extents[last->layoutOf] = {use.used() ? all : Span{}, use.written ? all : Span{}};
  }
}

const std::shared_ptr<Code>& Pipeline::Choice::code(uint64_t now) {
  pipeline_.findBindingFacts(launch_, extents_);
  Policy& policy = pipeline_.policy_;
  if (sizes_ && sizes_->exact && sizes_->bindingFacts == pipeline_.bindingFacts_ && policy.repeat(*sizes_->exact))
    return pipeline_.codeOf(*sizes_->exact);

  const Policy::Id id = pipeline_.select(launch_, now);
  if (sizes_ && policy.variant(id) == pipeline_.exact_) {
    sizes_->bindingFacts = pipeline_.bindingFacts_;
    sizes_->exact = id;
  }
  return pipeline_.codeOf(id);
}

Pipeline::Evaluated& Pipeline::evaluated(const Launch& launch) {
  uint64_t hash = hashOfGrid(launch);
  for (const backend::FieldValue& field : fields_) hash = mixed(hash, field.value);
  if (evaluated_.size() >= kMostEvaluated && !evaluated_.contains(hash)) evaluated_.clear();
  Evaluated& known = evaluated_[hash];
  if (known.threads != launch.threads || known.group != launch.group || known.fields != fields_) {
    known = {launch.threads, launch.group, fields_,
             backend::evaluate(plain_->extents, plain_->uses.size(), launch.threads, launch.group, fields_)};
  }
  return known;
}

double Pipeline::costOf(const Launch& launch) {
  if (compileMode() != CompileMode::lazy) return Policy::kDear;
  if (plain_ != kernel_) readFields(*plain_, launch, fields_);
  std::optional<double>& cost = evaluated(launch).cost;
  if (cost) return *cost;
  const backend::Size3 groups = launch.groups();
  const double simdgroups = 1.0 * groups[0] * groups[1] * groups[2] * std::ceil(backend::volume(launch.group) / 32.0);
  const double instructions = backend::mostInstructions(plain_->extents, launch.threads, launch.group, fields_);
  return cost.emplace(std::min(Policy::kDear, shareOfCompile(device_.info(), simdgroups, instructions, *plain_)));
}

void Pipeline::findBindingFacts(const Launch& launch, std::span<const backend::Extent> extents) {
  runtime::findBindingFacts(*kernel_, launch, extents, tuning_, bindingFacts_);
  if (kernel_->isFaithful) return;
  bindingFacts_.suppressed = observer().excusedStrays();
  const bool follows = alwaysFollows_ || straying_.size() > kMostStrayingSizes ||
                       (!straying_.empty() && straying_.contains(hashOfSizes(launch)));
  bindingFacts_.strays = follows ? backend::Strays::follow : backend::Strays::doubt;
}

Policy::Id Pipeline::select(const Launch& launch, uint64_t now) {
  exact_ = bindingFacts_;
  findSizeFacts(*kernel_, launch, fields_, tuning_, exact_);
  if (background_ && *background_ != Progress::compiling) {
    policy_.settle(*background_ == Progress::compiled);
    background_.reset();
  }
  const Policy::Decision decision = decide(launch, now);
  if (decision.evicted) code_.erase(*decision.evicted);
  if (decision.inBackground) compileInBackground(codeOf(*decision.inBackground));
  return decision.run;
}

Policy::Decision Pipeline::decide(const Launch& launch, uint64_t now) {
  if (kernel_->isFaithful) {
    Variant only{
        .check = exact_.check, .findsNans = checksNans(), .countsWork = isProfiling(), .states = exact_.states};
    for (const backend::BindingFacts& facts : exact_.bindings) only.bindings.push_back({.scalar = facts.scalar});
    if (tier_ == Tier::chosen) return policy_.choose(only, now, costOf(launch));
    return policy_.insist(tier_ == Tier::quick ? policy_.quickFor(only) : only);
  }
  if (tier_ == Tier::general) return policy_.insist(withoutShape(exact_));
  if (tier_ == Tier::shaped || !folds_) return policy_.insist(withoutValues(exact_));
  if (tier_ == Tier::quick) return policy_.insist(policy_.quickFor(exact_));
  if (tier_ == Tier::exact || compileMode() == CompileMode::exact) return policy_.insist(exact_);
  return policy_.choose(exact_, now, costOf(launch));
}

const std::shared_ptr<Code>& Pipeline::codeOf(Policy::Id id) {
  std::shared_ptr<Code>& code = code_[id];
  if (!code) code = std::make_shared<Code>(kernel_, policy_.variant(id), device_);
  return code;
}

// Other code serves its launches, so a failure here fails nothing.
void Pipeline::compileInBackground(std::shared_ptr<Code> code) {
  background_ = std::make_shared<std::atomic<Progress>>(Progress::compiling);
  inBackground([code = std::move(code), progress = background_] {
    *progress = caught([&] { code->compile(); }) ? Progress::failed : Progress::compiled;
  });
}

void Pipeline::expectStrays(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  straying_.insert(hashOfSizes(launch));
}

bool Pipeline::isFirstWarning(const std::string& identity) {
  const std::lock_guard lock(mutex_);
  return warnings_.insert(identity).second;
}

}  // namespace smelt::runtime
