// Watches the host's accesses to buffers. The pages are closed that commands have used and
// that the host has not waited for, unless the device needs them. A fault there is compared with the shadow memory byte
// by byte, and then the access goes ahead. Safe to use from several threads.
#pragma once

#include "sanitizer/command_order.hpp"

namespace smelt::check {

/// Call when the first buffer is made, and at each commit.
void prepareWatch();
/// A command has used it. Call during a DeviceTurn.
void watch(BufferShadow& buffer);
void unwatch(BufferShadow& buffer);

/// The host has waited for these.
void hostWaited(const Clock& clock);

/// All pages are open for as long as the result lives. It is null if the sanitizer has never been on.
std::shared_ptr<void> takeDeviceTurn();
/// Likewise, but only the buffers at these addresses are.
std::shared_ptr<void> takeDeviceTurn(std::vector<ByteRange> reach);

/// Keeps a range of addresses open, and unwatched.
class OpenPages {
 public:
  explicit OpenPages(ByteRange addresses);
  ~OpenPages();
  OpenPages(const OpenPages&) = delete;
  OpenPages& operator=(const OpenPages&) = delete;

 private:
  ByteRange* slot_ = nullptr;
};

/// For an access that raises no fault.
void checkHostAccess(ByteRange addresses, bool writes);

}  // namespace smelt::check
