#include "runtime/checking.hpp"

#include "abi/reporting.hpp"
#include "runtime/settings.hpp"

namespace smelt::runtime {
namespace {

void assumeDefined(const Buffer& buffer, ByteRange range) {
  if (check::ByteBits* defined = buffer.shadow() ? buffer.shadow()->defined() : nullptr)
    defined->fill(range.begin, range.size());
}

}  // namespace

void Checking::launch(const Dispatch& dispatch, const backend::Launch& launch, const std::shared_ptr<Code>& code,
                      std::span<std::byte> arguments, backend::Stream& stream) {
  const backend::Kernel& kernel = dispatch.pipeline->kernel();
  check::Dispatch::Buffers buffers;
  const auto reachable = kernel.followsPointers ? device_.addressable() : std::vector<std::shared_ptr<Buffer>>();
  for (const auto& buffer : reachable) buffers.reachable.push_back(&buffer->makeShadow());
  for (const Binding& binding : dispatch.bindings) {
    buffers.bound.push_back(binding.buffer ? &binding.buffer->makeShadow() : nullptr);
    if (binding.buffer) buffers.reachable.push_back(buffers.bound.back());
  }

  check::Dispatch checker(order_, kernel, {code, &code->executable()}, launch, std::move(buffers));
  auto& header = *reinterpret_cast<backend::ArgumentHeader*>(arguments.data());
  header.checker = reinterpret_cast<uint64_t>(static_cast<cpu::Checker*>(&checker));
  stream.launch(code->executable(), arguments, backend::Order::after);
  checker.finish(__atomic_load_n(&backend::statusOf(header).stop, __ATOMIC_RELAXED) != 0, errors_);
}

void Checking::observe(const Command& command) {
  if (const auto* pass = std::get_if<BeginPass>(&command)) return order_.beginPass(*pass->pass);
  if (const auto* barrier = std::get_if<Barrier>(&command)) {
    std::vector<const check::BufferShadow*> buffers;
    buffers.reserve(barrier->buffers.size());
    for (const auto& buffer : barrier->buffers) buffers.push_back(&buffer->makeShadow());
    return order_.barrier(buffers);
  }
  const bool isChecked = checkLevel() == Check::all && device_.info().sharesHostMemory;
  if (const auto* copy = std::get_if<Copy>(&command)) {
    if (!isChecked) return assumeDefined(*copy->destination, copy->range);
    check::checkCopy(order_, copy->source->makeShadow(), copy->sourceOffset, copy->destination->makeShadow(),
                     copy->range.begin, copy->range.size(), errors_);
  } else if (const auto* fill = std::get_if<Fill>(&command)) {
    if (!isChecked) return assumeDefined(*fill->destination, fill->range);
    check::checkFill(order_, fill->destination->makeShadow(), fill->range.begin, fill->range.size(), errors_);
  } else if (const auto* resolve = std::get_if<Resolve>(&command)) {
    assumeDefined(*resolve->destination, resolve->range);
  } else if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
    for (size_t parameter = 0; parameter < dispatch->bindings.size(); ++parameter)
      if (const auto& buffer = dispatch->bindings[parameter].buffer;
          buffer && dispatch->pipeline->kernel().uses[parameter].written)
        assumeDefined(*buffer, {0, buffer->length()});
  }
}

std::optional<Error> Checking::takeErrors() {
  constexpr size_t kMostShown = 16;
  if (errors_.empty()) return std::nullopt;
  std::string text;
  for (size_t i = 0; i < std::min(errors_.size(), kMostShown); ++i) text += (i == 0 ? "" : "\n") + errors_[i].second;
  if (errors_.size() > kMostShown) text += fmt::format("\nand {} more findings", errors_.size() - kMostShown);
  errors_.clear();
  return Error(ErrorKind::finding, text);
}

}  // namespace smelt::runtime
