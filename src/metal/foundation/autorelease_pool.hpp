#pragma once

namespace smelt::metal {

/// Undoes this thread's last autorelease, if that was of `object`. The caller then owns the reference again.
bool takeBackAutoreleased(const void* object);

}  // namespace smelt::metal
