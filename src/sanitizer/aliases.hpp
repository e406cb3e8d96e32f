// Which buffers share memory: those of one heap that overlap, and those over the same memory of the program's.
// Safe to use from several threads.
#pragma once

#include "sanitizer/shadow.hpp"

namespace smelt::check {

struct Alias {
  std::shared_ptr<BufferShadow> buffer;
  int64_t start = 0;  // as an offset into the other
};

/// A buffer keeps the aliases that it has when it is made, since their work may be unordered even after they are freed.
void enlistAliases(const std::shared_ptr<BufferShadow>& buffer);
void delistAliases(const BufferShadow& buffer);
std::vector<Alias> aliasesOf(const BufferShadow& buffer);

}  // namespace smelt::check
