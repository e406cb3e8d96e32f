// Where the compiler has blocks, the calls that take a std::function take a block too.
#pragma once

#include "NSTypes.hpp"

#ifdef __BLOCKS__
extern "C" void* _Block_copy(const void* block);
extern "C" void _Block_release(const void* block);

namespace NS::detail {

/// A block lives on its caller's stack until it is copied, which std::function alone would not do.
template <class... Arguments>
std::function<void(Arguments...)> keep(void (^block)(Arguments...)) {
  if (!block) return nullptr;
  const std::shared_ptr<void> copy(_Block_copy((const void*)block), _Block_release);
  return [copy](Arguments... arguments) { ((decltype(block))copy.get())(arguments...); };
}

}  // namespace NS::detail
#endif
