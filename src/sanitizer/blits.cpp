#include <algorithm>

#include "sanitizer/command.hpp"

namespace smelt::check {
namespace {

void touchRange(Command& command, BufferShadow& buffer, uint64_t offset, uint64_t size, bool writes) {
  constexpr uint64_t kPiece = 1 << 30;
  const std::string unnamed;
  const View& view = command.view(buffer, unnamed, !writes);
  for (uint64_t done = 0; done < size; done += kPiece)
    command.touch(view, {.address = buffer.address() + offset + done,
                         .size = static_cast<uint32_t>(std::min(kPiece, size - done)),
                         .who = {.time = command.order().now(), .writes = writes},
                         .variable = &unnamed});
}

}  // namespace

void checkFill(const QueueOrder& queue, BufferShadow& target, uint64_t offset, uint64_t size, Errors& errors) {
  Command command(queue, {});
  command.order().beginGroup();
  touchRange(command, target, offset, size, true);
  if (target.defined()) target.defined()->fill(offset, size);
  command.finish(errors);
}

void checkCopy(const QueueOrder& queue, BufferShadow& source, uint64_t sourceOffset, BufferShadow& target,
               uint64_t offset, uint64_t size, Errors& errors) {
  Command command(queue, {});
  command.order().beginGroup();
  touchRange(command, source, sourceOffset, size, false);
  touchRange(command, target, offset, size, true);
  for (uint64_t done = 0; target.defined() && done < size; done += 32) {
    const auto piece = static_cast<uint32_t>(std::min<uint64_t>(32, size - done));
    target.defined()->set(offset + done, piece,
                          source.defined() ? source.defined()->get(sourceOffset + done, piece) : ByteBits::all(piece));
  }
  command.finish(errors);
}

}  // namespace smelt::check
