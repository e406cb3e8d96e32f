#pragma once

#include <sys/mman.h>

#include <map>

#include "runtime/memory/byte_range.hpp"

namespace smelt::check {

/// Pages of the host's, all of them writable by rights, that are closed to some accesses for now. Ranges are of
/// addresses, and stand for the pages that they meet.
class ClosedPages {
 public:
  /// Each has rights as for mprotect, and overrides the earlier ones.
  using Ranges = std::vector<std::pair<runtime::ByteRange, int>>;
  static constexpr int kOpen = PROT_READ | PROT_WRITE;

  /// Opens all but these. A page that stays closed is never open meanwhile, since another thread could slip in.
  void reset(const Ranges& wanted);
  void open(runtime::ByteRange range);
  void openAll();

  bool meets(runtime::ByteRange range) const;
  int rightsAt(uint64_t page) const;
  /// Changes them until the next reset.
  void setRights(uint64_t page, int rights);

  /// Opens a page for one instruction. Returns false if that has been done too often, and it stays open.
  bool openBriefly(uint64_t page);
  void closeAgain(uint64_t page);
  bool wasOpenedBriefly(uint64_t page) const { return steps_.contains(page); }

  /// It moves whenever a page gains rights.
  uint64_t generation() const { return generation_; }

 private:
  void protect(runtime::ByteRange pages, int rights);
  void forget();

  Ranges ranges_;
  std::map<uint64_t, int> changed_;  // by page
  std::map<uint64_t, unsigned> steps_;
  unsigned allSteps_ = 0;
  uint64_t generation_ = 0;
};

}  // namespace smelt::check
