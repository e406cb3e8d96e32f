// Small helpers for metal-cpp objects. The toolkit includes nothing of Smelt's but its own folder and public headers.
#pragma once

#include <Metal/Metal.hpp>
#include <string>

namespace smelt::toolkit {

/// Releases, when it goes, what was autoreleased since. The caller may have no pool.
inline NS::SharedPtr<NS::AutoreleasePool> makePool() { return NS::TransferPtr(NS::AutoreleasePool::alloc()->init()); }

inline NS::String* toNsString(const std::string& text) {
  return NS::String::string(text.c_str(), NS::UTF8StringEncoding);
}

inline std::string describe(const NS::Error* error) {
  return error != nullptr ? error->localizedDescription()->utf8String() : "no reason was given";
}

}  // namespace smelt::toolkit
