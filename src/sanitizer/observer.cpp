// Shows the runtime's work to the sanitizer.
#include "sanitizer/observer.hpp"

#include "abi/reporting.hpp"
#include "runtime/observer.hpp"
#include "runtime/settings.hpp"
#include "sanitizer/aliases.hpp"
#include "sanitizer/dispatch.hpp"
#include "sanitizer/host/borrowed.hpp"
#include "sanitizer/host/mistakes.hpp"
#include "sanitizer/host/pace.hpp"
#include "sanitizer/host/pages.hpp"
#include "sanitizer/host/watch.hpp"
#include "sanitizer/suppressions.hpp"

namespace smelt::check {
namespace {

using runtime::Past;

bool isChecking() { return runtime::checkLevel() == Check::all; }

const Clock& clockOf(const Past& past) { return *static_cast<const Clock*>(past.get()); }

void assumeDefined(const runtime::Buffer& buffer, runtime::ByteRange range) {
  if (ByteBits* defined = shadowOf(buffer) ? shadowOf(buffer)->defined() : nullptr)
    defined->fill(range.begin, range.size());
}

/// For work that the sanitizer does not follow.
void assumeWritesDefined(const runtime::Command& command) {
  if (const auto* copy = std::get_if<runtime::Copy>(&command)) {
    assumeDefined(*copy->destination, copy->written());
  } else if (const auto* fill = std::get_if<runtime::Fill>(&command)) {
    assumeDefined(*fill->destination, fill->range);
  } else if (const auto* resolve = std::get_if<runtime::Resolve>(&command)) {
    assumeDefined(*resolve->destination, resolve->range);
  } else if (const auto* dispatch = std::get_if<runtime::Dispatch>(&command)) {
    for (size_t parameter = 0; parameter < dispatch->bindings.size(); ++parameter) {
      runtime::Buffer* buffer = dispatch->bindings[parameter].buffer;
      if (buffer && dispatch->pipeline->kernel().uses[parameter].written) assumeDefined(*buffer, {0, buffer->length()});
    }
  }
}

/// Whether the host may look at a place of its kernel's, and conclude that earlier commands have ended.
bool maySignal(const backend::Executable& executable) {
  return std::ranges::any_of(executable.binary().instrumentation.probes,
                             [](const backend::Probe& probe) { return probe.role != backend::Probe::Role::plain; });
}

class QueueChecker final : public runtime::QueueObserver {
 public:
  QueueChecker(runtime::Device& device, std::function<runtime::Progress()> progress)
      : device_(device), paced_(std::move(progress)) {}

  void noteProgress() override { PacedQueue::noteProgress(); }
  std::shared_ptr<void> takeTurn() override { return device_.info().sharesHostMemory ? takeDeviceTurn() : nullptr; }

  std::shared_ptr<void> takeTurn(std::span<const runtime::Command> commands) override {
    if (!isChecking() || !device_.info().sharesHostMemory) return takeTurn();
    std::vector<ByteRange> reach;
    bool isBounded = true;
    for (const runtime::Command& command : commands) {
      const auto* dispatch = std::get_if<runtime::Dispatch>(&command);
      if (dispatch)
        isBounded &= dispatch->pipeline->kernel().isFaithful && !dispatch->pipeline->kernel().followsPointers;
      for (const runtime::Buffer* buffer : buffersOf(command)) {
        if (const BufferShadow* shadow = shadowOf(*buffer))
          checkStillBorrowed(*shadow, dispatch ? dispatch->pipeline->kernel().signature.name : "");
        reach.push_back(ByteRange{0, buffer->length()}.movedBy(buffer->address()));
      }
    }
    return isBounded ? takeDeviceTurn(std::move(reach)) : takeDeviceTurn();
  }

  void beginSubmission(const Past& after) override {
    order_.forgetPass();
    follow(after);
  }

  void follow(const Past& past) override {
    if (past) order_.waitFor(clockOf(past));
  }

  Past completion() override { return isChecking() ? std::make_shared<Clock>(order_.completion()) : nullptr; }

  void observe(const runtime::Command& command) override {
    const bool checksBlits = isChecking() && device_.info().sharesHostMemory;
    if (const auto* begin = std::get_if<runtime::BeginPass>(&command)) {
      order_.beginPass(std::static_pointer_cast<const Pass>(begin->pass));
    } else if (const auto* barrier = std::get_if<runtime::Barrier>(&command)) {
      using Reach = runtime::Barrier::Reach;
      if (barrier->reach != Reach::encoder)
        return order_.barrierBetweenEncoders(barrier->reach == Reach::laterEncoders);
      std::vector<const BufferShadow*> buffers;
      buffers.reserve(barrier->buffers.size());
      for (const auto& buffer : barrier->buffers) buffers.push_back(&makeShadow(*buffer));
      order_.barrier(buffers);
      if (buffers.empty()) order_.barrier(barrier->coversBuffers, barrier->coversTextures);
    } else if (const auto* copy = std::get_if<runtime::Copy>(&command); copy && checksBlits) {
      checkCopy(order_, makeShadow(*copy->source), copy->sourceOffset, makeShadow(*copy->destination), copy->range,
                copy->rows, static_cast<const HostStack*>(copy->note.get()), errors_);
    } else if (const auto* fill = std::get_if<runtime::Fill>(&command); fill && checksBlits) {
      checkFill(order_, makeShadow(*fill->destination), fill->range, errors_);
    } else {
      assumeWritesDefined(command);
    }
  }

  void launch(const runtime::Dispatch& dispatch, const backend::Launch& launch,
              const std::shared_ptr<runtime::Code>& code, std::span<std::byte> arguments,
              backend::Stream& stream) override {
    const backend::Kernel& kernel = code->kernel();
    Dispatch::Buffers buffers;
    const auto reachable =
        kernel.followsPointers ? device_.addressable() : std::vector<std::shared_ptr<runtime::Buffer>>();
    for (const auto& buffer : reachable) buffers.reachable.push_back(&makeShadow(*buffer));
    for (const runtime::Binding& binding : dispatch.bindings) {
      buffers.bound.push_back(binding.buffer ? &makeShadow(*binding.buffer) : nullptr);
      if (binding.buffer) buffers.reachable.push_back(buffers.bound.back());
    }
    if (dispatch.indirect) {
      buffers.indirect = &makeShadow(*dispatch.indirect);
      buffers.indirectRange = ByteRange{0, dispatch.indirectBytes()}.movedBy(dispatch.indirectOffset);
    }

    const auto* note = static_cast<const DispatchNote*>(dispatch.note.get());
    order_.limitGrants(note ? note->grantCount : UINT64_MAX);
    const auto widerTurn = maySignal(code->executable()) ? takeDeviceTurn() : nullptr;
    Dispatch checker(order_, kernel, {code, &code->executable()}, launch, std::move(buffers));
    auto& header = *reinterpret_cast<backend::ArgumentHeader*>(arguments.data());
    header.checker = reinterpret_cast<uint64_t>(static_cast<cpu::Checker*>(&checker));
    stream.launch(code->executable(), arguments, backend::kAlone);
    checker.finish(__atomic_load_n(&backend::statusOf(header).stop, __ATOMIC_RELAXED) != 0, errors_);
    if (!note || !note->pipeline) return;
    const std::lock_guard lock(note->pipeline->mutex);
    note->pipeline->command = checker.record();
  }

  std::optional<Error> takeErrors() override {
    constexpr size_t kMostShown = 16;
    if (errors_.empty()) return std::nullopt;
    std::string text;
    for (size_t i = 0; i < std::min(errors_.size(), kMostShown); ++i) text += (i == 0 ? "" : "\n") + errors_[i].second;
    if (errors_.size() > kMostShown) text += fmt::format("\nand {} more findings", errors_.size() - kMostShown);
    errors_.clear();
    return Error(ErrorKind::finding, text);
  }

 private:
  runtime::Device& device_;
  PacedQueue paced_;
  QueueOrder order_;
  Errors errors_;
};

class Sanitizer final : public runtime::Observer {
 public:
  void apply(const Options& options) override { loadSuppressions(options.suppressions); }
  std::vector<std::string> excusedStrays() override { return suppressedPatterns(Kind::outOfBounds); }
  std::unique_ptr<runtime::QueueObserver> observeQueue(runtime::Device& device,
                                                       std::function<runtime::Progress()> progress) override {
    return std::make_unique<QueueChecker>(device, std::move(progress));
  }

  backend::Memory allocate(uint64_t size) override {
    if (!isChecking()) return nullptr;
    prepareWatch();
    return allocatePages(size);
  }

  void noteFailure(const Error& error) override { fileFailure(error); }

  void noteDroppedWork(const std::string& message) override {
    if (!isChecking()) return;
    publishForHost({.message = message,
                    .hint = "signal each event that committed work waits for, and wait for that work",
                    .kind = Kind::unfinished},
                   "", /*prints=*/false);
  }

  std::function<bool()> whenToCallHandlers() override { return watchThisThread(); }

  Past hostPast() override { return isChecking() ? std::make_shared<Clock>(hostClock()) : nullptr; }

  void hostLearns(const Past& past) override {
    if (past) hostWaited(clockOf(past));
  }

  bool hostKnows(const Past& past) override { return past && check::hostKnows(clockOf(past)); }

  Past joined(const Past& one, const Past& other) override {
    if (!one || !other) return one ? one : other;
    auto both = std::make_shared<Clock>(clockOf(one));
    both->join(clockOf(other));
    return both;
  }
};

}  // namespace

BufferShadow* shadowOf(const runtime::Buffer& buffer) { return static_cast<BufferShadow*>(buffer.record()); }

BufferShadow& makeShadow(runtime::Buffer& buffer, BufferTraits traits) {
  buffer.keepRecord([&] {
    const auto shadow = std::make_shared<BufferShadow>(
        std::span(reinterpret_cast<const std::byte*>(buffer.address()), buffer.length()), traits);
    if (traits.isWatched) prepareWatch();
    enlistAliases(shadow);
    enlistBorrowed(shadow);
    return std::shared_ptr<void>(shadow.get(), [shadow](void*) {
      delistBorrowed(*shadow);
      unwatch(*shadow);
      delistAliases(*shadow);
    });
  });
  return *shadowOf(buffer);
}

}  // namespace smelt::check

smelt::runtime::Observer& smelt::runtime::observer() {
  static auto* const instance = new check::Sanitizer;
  return *instance;
}
