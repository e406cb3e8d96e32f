// What the driver's error numbers mean to someone who has never heard of CUDA.
#include <algorithm>

#include "devices/cuda/driver.hpp"
#include "support/error.hpp"

namespace smelt::cuda {
namespace {

struct Explanation {
  CUresult result;
  const char* text;
  ErrorKind kind = ErrorKind::device;
};

constexpr const char* kStrayAccess =
    "a kernel used a bad address. SMELT_CHECK=bounds stops and names an access outside a buffer";
constexpr const char* kBadCode =
    "a kernel's code or stack was damaged, which a stray write can do. SMELT_CHECK=bounds stops and names those";
constexpr const char* kBadHardware = "the hardware reported an error that it could not correct; see nvidia-smi -q";

/// After one of these, every call in the context fails with it.
constexpr Explanation kSticky[] = {
    {214, kBadHardware},
    {220, kBadHardware},
    {226, "the GPU contained a hardware error, or a bad access to another GPU's memory"},
    {700, kStrayAccess, ErrorKind::pageFault},
    {702, "the driver ended a kernel that ran too long for a GPU that also drives a display; split the dispatch",
     ErrorKind::timeout},
    {709, "other code in this process has reset the GPU"},
    {710, "an assertion failed in another library's kernel"},
    {714, kBadCode, ErrorKind::pageFault},
    {715, kBadCode, ErrorKind::pageFault},
    {716, kStrayAccess, ErrorKind::pageFault},
    {717, kStrayAccess, ErrorKind::pageFault},
    {718, kBadCode, ErrorKind::pageFault},
    {719, "a kernel trapped or used a bad address. SMELT_CHECK=bounds stops and names an access outside a buffer",
     ErrorKind::pageFault},
    {721, "another library's kernel ended without freeing its tensor memory"},
    {810, "the MPS server has ended this client"},
    {911, "a device that shares memory with the GPU has failed"},
};

constexpr Explanation kOthers[] = {
    {3, "the driver cannot start, as in a process that was forked after other code had used it"},
    {34, "the libcuda.so.1 that was found is the toolkit's stub, and not the driver; check LD_LIBRARY_PATH"},
    {46, "another process has the GPU to itself, or its compute mode forbids use"},
    {221, "the driver's PTX compiler, libnvidia-ptxjitcompiler, is missing"},
    {223, "Smelt needs the driver's PTX compiler; unset CUDA_DISABLE_PTX_JIT"},
    {802, "the system's GPU services, such as the fabric manager, are not running"},
    {803, "the driver's library and its kernel module have different versions, as after an update with no restart"},
    {804, "the CUDA compatibility library that was found does not suit this GPU; check LD_LIBRARY_PATH"},
};

}  // namespace

void throwFailure(const char* call, CUresult result) {
  static const Call<CUresult, const char**> getErrorString = "cuGetErrorString";
  const char* text = nullptr;
  if (getErrorString.unchecked(result, &text) != kSuccess || !text) text = "unknown error";
  if (const auto* sticky = std::ranges::find(kSticky, result, &Explanation::result); sticky != std::end(kSticky)) {
    fail(sticky->kind, "the GPU faulted ({}, CUDA error {} from {}), and this process can no longer use it: {}", text,
         result, call, sticky->text);
  }
  const auto* known = std::ranges::find(kOthers, result, &Explanation::result);
  fail(result == kOutOfMemory ? ErrorKind::outOfMemory : ErrorKind::device, "{} failed: {} (CUDA error {}){}", call,
       text, result, known != std::end(kOthers) ? std::string(": ") + known->text : "");
}

}  // namespace smelt::cuda
