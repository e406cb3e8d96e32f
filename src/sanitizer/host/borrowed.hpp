// The program's memory under a no-copy buffer must outlast the buffer's work. Safe to use from several threads.
#pragma once

#include <string>

#include "sanitizer/shadow.hpp"

namespace smelt::check {

// These ignore the buffers that have memory of their own.
void enlistBorrowed(const std::shared_ptr<BufferShadow>& buffer);
void delistBorrowed(const BufferShadow& buffer);
bool hasLostMemory(const BufferShadow& buffer);
/// Reports a use of a buffer whose memory has gone, and throws Error.
void checkStillBorrowed(const BufferShadow& buffer, const std::string& kernel);

bool isAnyBorrowed();
/// Call before the program's memory is freed or unmapped.
void noteMemoryFreed(ByteRange addresses);

}  // namespace smelt::check
