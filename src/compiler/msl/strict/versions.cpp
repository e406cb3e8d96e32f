#include "compiler/msl/strict/versions.hpp"

#include <fmt/core.h>
#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace smelt::msl::strict {
namespace {

struct Arrivals {
  uint32_t version;
  llvm::StringRef names;
};

// Sections 5.1, 5.2.3.6 and 5.8 of the specification.
constexpr Arrivals kAttributes[] = {
    {120, "function_constant grid_origin grid_size"},
    {200,
     "id thread_index_in_simdgroup threads_per_simdgroup simdgroup_index_in_threadgroup simdgroups_per_threadgroup "
     "dispatch_simdgroups_per_threadgroup thread_index_in_quadgroup quadgroup_index_in_threadgroup "
     "quadgroups_per_threadgroup dispatch_quadgroups_per_threadgroup"},
    {220, "host_name"},
    {230, "kernel vertex fragment visible intersection"},
    {240, "stitchable"},
    {300, "object mesh"},
};

// Chapters 2 and 6.
constexpr Arrivals kLibrary[] = {
    {120, "extract_bits insert_bits simdgroup_barrier"},
    {200, "uniform make_uniform simd_broadcast simd_shuffle simd_shuffle_up simd_shuffle_down simd_shuffle_xor"},
    {210,
     "mad24 mul24 min3 max3 median3 fmin3 fmax3 simd_active_threads_mask simd_all simd_any simd_ballot "
     "simd_broadcast_first simd_is_first simd_sum simd_product simd_min simd_max simd_and simd_or simd_xor "
     "simd_prefix_exclusive_sum simd_prefix_inclusive_sum simd_prefix_exclusive_product simd_prefix_inclusive_product "
     "simd_shuffle_rotate_up simd_shuffle_rotate_down"},
    {kLongVersion, "ulong int64_t uint64_t long2 long3 long4 ulong2 ulong3 ulong4"},
    {230, "packed_long2 packed_long3 packed_long4 simdgroup_matrix simdgroup_half8x8 simdgroup_float8x8"},
    {240, "atomic_ulong atomic_min_explicit atomic_max_explicit simd_shuffle_and_fill_up simd_shuffle_and_fill_down"},
    {300, "atomic_float"},
    {310, "nextafter"},
    {320,
     "atomic_thread_fence memory_order_seq_cst thread_scope thread_scope_thread thread_scope_simdgroup "
     "thread_scope_threadgroup thread_scope_device os_log os_log_default"},
    {400, "pack_float_to_snorm10a2 pack_half_to_snorm10a2 unpack_snorm10a2_to_float unpack_snorm10a2_to_half"},
};

llvm::StringMap<uint32_t> byName(llvm::ArrayRef<Arrivals> table) {
  llvm::StringMap<uint32_t> versions;
  for (const auto& [version, names] : table)
    for (const llvm::StringRef name : llvm::split(names, ' ')) versions[name] = version;
  return versions;
}

}  // namespace

uint32_t versionOfAttribute(llvm::StringRef name) {
  static const auto kVersions = byName(kAttributes);
  return kVersions.lookup(name);
}

uint32_t versionOfLibraryName(llvm::StringRef name) {
  static const auto kVersions = byName(kLibrary);
  return kVersions.lookup(name);
}

bool isBfloatName(llvm::StringRef name) {
  name.consume_front("packed_");
  if (!name.consume_front("bfloat")) return name == "simdgroup_bfloat8x8";
  return name.empty() || name == "2" || name == "3" || name == "4";
}

std::string needsVersion(uint32_t version) {
  return fmt::format(
      "needs language version {0}.{1} or later: set languageVersion (--language-version, or language_version in "
      "Python){3}, or give `metal` -std={2}metal{0}.{1}",
      version / 100, version / 10 % 10, version < 300 ? "macos-" : "",
      version == kTensorVersion ? " or SMELT_PROFILE=m5" : "");
}

}  // namespace smelt::msl::strict
