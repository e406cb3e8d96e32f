#include "compiler/instrument/host_lines.hpp"

#include <llvm/DebugInfo/Symbolize/Symbolize.h>

#include <mutex>

namespace smelt::check {

using namespace llvm;

std::vector<backend::Place> hostPlacesOf(const std::string& module, uint64_t offset) {
  static std::mutex mutex;
  static auto& symbolizer = *new symbolize::LLVMSymbolizer;
  const std::lock_guard lock(mutex);
  Expected<DIInliningInfo> frames = symbolizer.symbolizeInlinedCode(module, {offset});
  if (!frames) {
    consumeError(frames.takeError());
    return {{}};
  }
  const auto known = [](const std::string& text) { return text == DILineInfo::BadString ? "" : text; };
  std::vector<backend::Place> places(std::max(frames->getNumberOfFrames(), 1U));
  for (uint32_t index = 0; index < frames->getNumberOfFrames(); ++index) {
    const DILineInfo& frame = frames->getFrame(index);
    places[index] = {known(frame.FileName), frame.Line, frame.Column, known(frame.FunctionName)};
  }
  return places;
}

}  // namespace smelt::check
