// Code is compiled when the launch is known, in three tiers. An exact variant has the grid, the lengths and the integer
// arguments as constants, which is what lets bounds be proved. A shaped one knows the threadgroup and how the buffers
// lie. A general one knows neither. Each tier has a budget, so that ever-changing launches cannot cause a storm of
// compiles, and only the first exact variant of a shape is waited for.
#include "runtime/specialize/pipeline.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "abi/arguments.hpp"
#include "compiler/library/compile.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/suppressions.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {
namespace {

using backend::Kernel;
using backend::Launch;
using backend::Variant;

constexpr unsigned kMostShaped = 12;
constexpr unsigned kMostExact = 12;
constexpr uint64_t kFewestThreadsForExact = 1 << 16;
constexpr unsigned kSightingsForExact = 3;
constexpr unsigned kSightingsForSmallExact = 32;
constexpr size_t kMostSightings = 256;
constexpr size_t kMostStrayingSizes = 64;  // with more, every launch is expected to stray
constexpr uint64_t kStreamingBytes = uint64_t{32} << 20;
constexpr uint32_t kMostMerged = 4;
constexpr uint64_t kThreadsToFillGpu = 1 << 19;

/// The test suite runs again with each tier forced. `exact` also drops the sizes below which an optimisation would not
/// pay.
std::string forcedTier() {
  const char* tier = std::getenv("SMELT_TEST_TIER");
  return tier ? tier : "";
}

backend::Target targetOf(const backend::Device& device) {
  backend::Target target = device.target();
  const char* processor = std::getenv("SMELT_TEST_CPU");  // lets the tests reach the AVX2 code on any machine
  if (processor && target.kind == backend::Target::Kind::cpu) target.processor = processor;
  return target;
}

/// Gives nothing if the compile fails. The launch that wants it then tries again, and hears why.
std::future<std::optional<backend::Binary>> compileInBackground(const std::shared_ptr<const Kernel>& kernel,
                                                                const Variant& variant, const backend::Target& target) {
  static std::atomic<unsigned> running = 0;
  static const pid_t kProcess = getpid();
  // The process must not tear LLVM down under a compile.
  [[maybe_unused]] static const int kRegistered = std::atexit([] {
    if (getpid() != kProcess) return;  // a forked child has none of the threads
    for (unsigned count = running; count != 0; count = running) running.wait(count);
  });
  std::packaged_task task([=] {
    std::optional<backend::Binary> binary;
    caught([&] { binary = compile(*kernel, variant, target); });
    return binary;
  });
  auto result = task.get_future();
  ++running;
  std::thread([task = std::move(task)]() mutable {
    task();
    --running;
    running.notify_all();
  }).detach();
  return result;
}

bool isBuffer(const Kernel& kernel, size_t i) {
  return kernel.uses[i].used() && kernel.signature.parameters[i].space != msl::Space::threadgroup;
}

const backend::Binding& bindingOf(const Kernel& kernel, const Launch& launch, size_t i) {
  return launch.buffers[kernel.signature.parameters[i].slot];
}

bool isScalar(const Kernel& kernel, const Launch& launch, size_t i) {
  return isBuffer(kernel, i) && kernel.uses[i].isScalar(bindingOf(kernel, launch, i).bytes.size());
}

uint64_t lengthOf(const Kernel& kernel, const Launch& launch, size_t i) {
  if (!kernel.uses[i].used()) return 0;
  return isBuffer(kernel, i) ? bindingOf(kernel, launch, i).offset + bindingOf(kernel, launch, i).length
                             : launch.threadgroupLengths[kernel.signature.parameters[i].slot];
}

bool areDisjoint(const Kernel& kernel, const Launch& launch) {
  for (size_t i = 0; i < kernel.uses.size(); ++i)
    for (size_t j = 0; isBuffer(kernel, i) && kernel.uses[i].written && j < kernel.uses.size(); ++j) {
      if (i == j || !isBuffer(kernel, j) || isScalar(kernel, launch, j)) continue;
      const backend::Binding& a = bindingOf(kernel, launch, i);
      const backend::Binding& b = bindingOf(kernel, launch, j);
      if (a.address - a.offset < b.address + b.length && b.address - b.offset < a.address + a.length) return false;
    }
  return true;
}

bool isInPlace(const Kernel& kernel, const Launch& launch, size_t i) {
  if (kernel.isFaithful || !isBuffer(kernel, i) || kernel.uses[i].written || bindingOf(kernel, launch, i).address == 0)
    return false;
  for (size_t j = 0; j < kernel.uses.size(); ++j)
    if (kernel.uses[j].written && isBuffer(kernel, j) &&
        bindingOf(kernel, launch, i).address == bindingOf(kernel, launch, j).address)
      return true;
  return false;
}

uint64_t hashOfSizes(const Launch& launch) {
  constexpr uint64_t kMix = 0x9E3779B97F4A7C15;
  uint64_t hash = 0;
  for (const uint32_t threads : launch.threads) hash = (hash + threads) * kMix;
  for (const backend::Binding& binding : launch.buffers) hash = (hash + binding.length) * kMix;
  return hash;
}

Variant generalVariant(const Kernel& kernel, const Launch& launch) {
  const bool isFlat = launch.group[1] == 1 && launch.group[2] == 1;
  Variant variant{.check = launch.check, .rows = isFlat || (launch.group[0] % 32 == 0 && launch.threads[0] % 32 == 0)};
  variant.wholeSimdgroups = backend::volume(launch.group) % 32 == 0;
  for (size_t i = 0; i < kernel.uses.size(); ++i)
    variant.bindings.push_back({.scalar = isScalar(kernel, launch, i),
                                .offset = isBuffer(kernel, i) && bindingOf(kernel, launch, i).bytes.empty(),
                                .inPlace = isInPlace(kernel, launch, i)});
  return variant;
}

Variant shapedVariant(const Kernel& kernel, const Launch& launch, Variant variant, bool streams, bool isForcedExact) {
  variant.group = launch.group;
  variant.ragged = std::ranges::any_of(std::array{0, 1, 2},
                                       [&](int axis) { return launch.threads[axis] % launch.group[axis] != 0; });
  variant.disjoint = areDisjoint(kernel, launch);
  for (size_t i = 0; i < kernel.uses.size(); ++i) {
    if (!isBuffer(kernel, i) || variant.bindings[i].scalar) continue;
    const backend::Binding& binding = bindingOf(kernel, launch, i);
    variant.bindings[i].aligned = (binding.address | binding.offset) % 16 == 0;
    variant.bindings[i].offset = binding.offset != 0;
    const bool isHuge = binding.length >= kStreamingBytes && backend::volume(launch.threads) >= kStreamingBytes / 16;
    variant.bindings[i].streaming = streams && variant.disjoint && !kernel.uses[i].read && (isHuge || isForcedExact);
  }
  return variant;
}

Variant exactVariant(const Kernel& kernel, const Launch& launch, Variant variant, bool isForcedExact) {
  variant.threads = launch.threads;
  const auto suits = [&](uint32_t merged) {
    return launch.groups()[0] % merged == 0 &&
           (backend::volume(launch.threads) / merged >= kThreadsToFillGpu || isForcedExact);
  };
  for (variant.mostMerged = kMostMerged; variant.mostMerged > 1 && !suits(variant.mostMerged);) variant.mostMerged /= 2;
  for (size_t i = 0; i < kernel.uses.size(); ++i) {
    backend::BindingFacts& facts = variant.bindings[i];
    facts.start = facts.offset ? bindingOf(kernel, launch, i).offset : 0;
    facts.length = lengthOf(kernel, launch, i);
    // Floats stay arguments: they change often and rarely decide an address.
    for (size_t byte = 0; facts.scalar && byte < kernel.uses[i].scalarBytes; ++byte)
      facts.integers +=
          static_cast<char>(bindingOf(kernel, launch, i).bytes[byte] & std::byte{kernel.uses[i].integerMask[byte]});
  }
  return variant;
}

std::vector<std::byte> packArguments(const Kernel& kernel, const Launch& launch, const backend::Binary& binary,
                                     uint32_t id) {
  std::vector<std::byte> block(backend::argumentBytes(kernel.uses));
  backend::ArgumentHeader header{.threadgroupBytes = binary.staticThreadgroupBytes,
                                 .parameterCount = static_cast<uint32_t>(kernel.uses.size()),
                                 .executable = id};
  std::ranges::copy(launch.threads, header.threads);
  std::ranges::copy(launch.group, header.group);
  std::ranges::copy(launch.groups(), header.groups);
  for (size_t i = 0; i < kernel.uses.size(); ++i) {
    backend::BoundParameter bound{.length = lengthOf(kernel, launch, i)};
    if (isBuffer(kernel, i)) {
      const backend::Binding& binding = bindingOf(kernel, launch, i);
      bound.address = binding.address - binding.offset;
      bound.start = binding.offset;
      if (isScalar(kernel, launch, i))
        std::memcpy(&block[backend::scalarOffset(kernel.uses, i)], binding.bytes.data(), kernel.uses[i].scalarBytes);
    } else {
      bound.address = header.threadgroupBytes;
      header.threadgroupBytes += bound.length;
    }
    std::memcpy(&block[backend::parameterOffset(i)], &bound, sizeof bound);
  }
  std::memcpy(block.data(), &header, sizeof header);
  return block;
}

}  // namespace

Pipeline::Pipeline(std::shared_ptr<const Kernel> kernel, backend::Device& device)
    : kernel_(std::move(kernel)), device_(device), target_(targetOf(device)), forcedTier_(forcedTier()) {
  if (kernel_->faithful && target_.kind == backend::Target::Kind::cpu)
    sanitized_ = std::make_shared<Pipeline>(kernel_->faithful, device);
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

bool Pipeline::wantsExact(const Variant& exact, const Variant& shaped) {
  if (loaded_.contains(exact) || isForced("exact")) return true;
  if (const auto found = compiling_.find(exact); found != compiling_.end())
    return found->second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (exactVariants_ == kMostExact) return false;
  if (sightings_.size() > kMostSightings) sightings_.clear();
  // With no scalar arguments, the sizes are in the source, and one launch is much like the next.
  const bool isPromising = backend::volume(exact.threads) >= kFewestThreadsForExact ||
                           std::ranges::none_of(exact.bindings, &backend::BindingFacts::scalar);
  // The first launch of a shape must compile something anyway.
  const bool isFirst = isPromising && !loaded_.contains(shaped) && sightings_[shaped]++ == 0;
  if (!isFirst && ++sightings_[exact] < (isPromising ? kSightingsForExact : kSightingsForSmallExact)) return false;
  ++exactVariants_;
  if (!isFirst) compiling_[exact] = compileInBackground(kernel_, exact, target_);
  return isFirst;
}

Variant Pipeline::chooseGeneral(const Launch& launch) const {
  Variant variant = generalVariant(*kernel_, launch);
  variant.suppressed = check::suppressedPatterns(check::Kind::outOfBounds);
  static const bool kAlwaysFollows = std::getenv("SMELT_TEST_FOLLOW") != nullptr;
  if (kAlwaysFollows || straying_.size() > kMostStrayingSizes ||
      (!straying_.empty() && straying_.contains(hashOfSizes(launch))))
    variant.strays = backend::Strays::follow;
  return variant;
}

Variant Pipeline::choose(const Launch& launch) {
  if (kernel_->isFaithful) {
    Variant variant = generalVariant(*kernel_, launch);
    variant.findsNans = checksNans();
    variant.rows = variant.wholeSimdgroups = false;
    return variant;
  }
  if (isForced("general")) return chooseGeneral(launch);
  Variant shaped = shapedVariant(*kernel_, launch, chooseGeneral(launch), target_.kind == backend::Target::Kind::cpu,
                                 isForced("exact"));
  if (!isForced("shaped")) {
    Variant exact = exactVariant(*kernel_, launch, shaped, isForced("exact"));
    if (wantsExact(exact, shaped)) return exact;
  }
  if (loaded_.contains(shaped)) return shaped;
  if (shapedVariants_ == kMostShaped) return chooseGeneral(launch);
  ++shapedVariants_;
  return shaped;
}

PreparedLaunch Pipeline::prepare(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  return load(choose(launch), launch);
}

PreparedLaunch Pipeline::prepareAgain(const Launch& launch, const PreparedLaunch& first, backend::Strays strays) {
  Variant variant = *first.variant;
  variant.strays = strays;
  const std::lock_guard lock(mutex_);
  return load(variant, launch);
}

void Pipeline::expectStrays(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  straying_.insert(hashOfSizes(launch));
}

bool Pipeline::isFirstWarning(const std::string& identity) {
  const std::lock_guard lock(mutex_);
  return warnings_.insert(identity).second;
}

PreparedLaunch Pipeline::load(const Variant& variant, const Launch& launch) {
  static std::atomic<uint32_t> nextId = 0;
  auto found = loaded_.find(variant);
  const bool isNew = found == loaded_.end();
  if (isNew) {
    auto background = compiling_.extract(variant);
    std::optional<backend::Binary> ready = background ? background.mapped().get() : std::nullopt;
    backend::Binary binary = ready ? std::move(*ready) : compile(*kernel_, variant, target_);
    // Lets the tests reach the CUDA compiler on any machine.
    if (std::getenv("SMELT_TEST_PTX") && !kernel_->isFaithful)
      compile(*kernel_, variant, {backend::Target::Kind::cuda, "sm_90"});
    found = loaded_.emplace(variant, Loaded{device_.load(std::move(binary)), nextId++}).first;
  }
  const Loaded& loaded = found->second;
  return {loaded.executable, packArguments(*kernel_, launch, loaded.executable->binary(), loaded.id), isNew,
          &found->first};
}

}  // namespace smelt::runtime
