// What is true of one launch, and how such facts are compared and weakened.
#pragma once

#include "abi/binary.hpp"
#include "runtime/memory/byte_range.hpp"

namespace smelt::runtime {

/// The values of Kernel::fields.
void readFields(const backend::Kernel& kernel, const backend::Launch& launch, std::vector<backend::FieldValue>& values);

/// The part of a binding's buffer that a span covers.
ByteRange within(const backend::BoundParameter& bound, const backend::Span& span);

/// The optimisations that a device gains from.
struct Tuning {
  bool streamsStores = false;
  bool mergesGroups = false;
  uint32_t multiprocessors = 0;  // none: it makes nothing of a grid that leaves room
  bool ignoresSizes = false;     // for tests: also where the launch is too small to gain
};

// Between them these set all that can be known of a launch, and leave the members of `exact` that come from settings.
/// What follows from its grid and its fields alone.
void findSizeFacts(const backend::Kernel& kernel, const backend::Launch& launch,
                   std::span<const backend::FieldValue> fields, const Tuning& tuning, backend::Variant& exact);
void findBindingFacts(const backend::Kernel& kernel, const backend::Launch& launch,
                      std::span<const backend::Extent> extents, const Tuning& tuning, backend::Variant& exact);

/// Whether two differ only in how much they promise.
bool areKin(const backend::Variant& one, const backend::Variant& other);
/// Whether code for `variant` is right for a launch with these facts.
bool covers(const backend::Variant& variant, const backend::Variant& exact);
/// How much it promises. More is likely to be faster.
unsigned strengthOf(const backend::Variant& variant);
uint64_t hashOf(const backend::Variant& variant);

/// Keeps only what the grid and the fields are multiples of.
backend::Variant withoutValues(backend::Variant variant);
/// What two that are kin, and have no values, both promise.
backend::Variant joined(backend::Variant one, const backend::Variant& other);
/// Keeps only the threadgroup's shape.
backend::Variant withoutPromises(backend::Variant variant);
backend::Variant withoutShape(backend::Variant variant);

}  // namespace smelt::runtime
