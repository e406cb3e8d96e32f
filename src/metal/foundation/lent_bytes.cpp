#include "metal/foundation/lent_bytes.hpp"

#include "metal/lifetime.hpp"
#include "sanitizer/host/pages.hpp"

namespace smelt::metal {

void* allocateLent(size_t size) {
  void* pages = keepsFreedObjects() ? check::lendPages(size) : nullptr;
  return pages ? pages : operator new(size);
}

void freeLent(void* memory, size_t size) {
  if (!check::takeBackPages(memory, size)) operator delete(memory);
}

}  // namespace smelt::metal
