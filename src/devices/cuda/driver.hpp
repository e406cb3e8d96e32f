// The part of the CUDA driver API that Smelt calls. It is found at run time, so Smelt builds and starts without CUDA.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace smelt::cuda {

using CUresult = int;
using CUdevice = int;
using CUdeviceptr = uint64_t;
using CUcontext = struct CUctx_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUlibrary = struct CUlib_st*;
using CUkernel = struct CUkern_st*;
using CUlinkState = struct CUlinkState_st*;
using CUgraph = struct CUgraph_st*;
using CUgraphNode = struct CUgraphNode_st*;
using CUgraphExec = struct CUgraphExec_st*;

/// The first version of CUDA_KERNEL_NODE_PARAMS, which goes with the unsuffixed cuGraphAddKernelNode.
struct KernelNode {
  CUfunction function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned sharedBytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

/// CUlaunchAttribute.
struct LaunchAttribute {
  int name = 0;
  alignas(8) std::array<int, 16> value{};
};

/// CUlaunchConfig.
struct LaunchConfiguration {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned sharedBytes = 0;
  CUstream stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attributeCount = 0;
};

/// CUgraphEdgeData.
struct GraphEdge {
  uint8_t fromPort = 0;
  uint8_t toPort = 0;
  uint8_t type = 0;
  std::array<uint8_t, 5> reserved{};
};

// Either lets a kernel start once the one before it says so.
constexpr LaunchAttribute kEarlyLaunch{.name = 6, .value = {1}};
constexpr GraphEdge kEarlyEdge{.fromPort = 1, .type = 1};

constexpr CUresult kSuccess = 0;
constexpr CUresult kOutOfMemory = 2;
constexpr CUresult kNoDevice = 100;
constexpr CUresult kNotReady = 600;

constexpr int kAttributeMultiprocessors = 16;
constexpr int kAttributeThreadsPerMultiprocessor = 39;
constexpr int kAttributeComputeMajor = 75;
constexpr int kAttributeComputeMinor = 76;
constexpr int kFunctionLocalBytes = 3;
constexpr int kFunctionMostSharedBytes = 8;
constexpr int kPointerMemoryType = 2;
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kJitOptimisationLevel = 7;
constexpr int kJitLineInfo = 13;
constexpr int kJitInputPtx = 1;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kHostAllocDeviceMap = 2;

/// The stream that the driver keeps for each host thread.
inline CUstream perThreadStream() { return reinterpret_cast<CUstream>(2); }

/// Finds one of the driver's functions. Throws if there is no driver or it lacks the function.
void* findSymbol(const char* name);
/// Throws an Error that names the call.
[[noreturn]] void throwFailure(const char* call, CUresult result);

template <class... Parameters>
class Call {
 public:
  Call(const char* name) : name_(name), function_(reinterpret_cast<CUresult (*)(Parameters...)>(findSymbol(name))) {}

  CUresult unchecked(Parameters... arguments) const { return function_(arguments...); }
  void operator()(Parameters... arguments) const {
    if (const CUresult result = function_(arguments...); result != kSuccess) throwFailure(name_, result);
  }

 private:
  const char* name_;
  CUresult (*function_)(Parameters...);
};

/// CUDA_MEMCPY2D, within the device.
struct RowCopy {
  struct Side {
    size_t x = 0, y = 0;
    int memoryType = 2;
    const void* host = nullptr;
    CUdeviceptr address = 0;
    void* array = nullptr;
    size_t pitch = 0;
  };

  Side source, destination;
  size_t width = 0, height = 0;
};

struct Driver {
  Call<unsigned> init = "cuInit";
  Call<int*> getVersion = "cuDriverGetVersion";
  Call<int*> getLoadingMode = "cuModuleGetLoadingMode";
  Call<int*> deviceGetCount = "cuDeviceGetCount";
  Call<CUdevice*, int> deviceGet = "cuDeviceGet";
  Call<char*, int, CUdevice> deviceGetName = "cuDeviceGetName";
  Call<size_t*, CUdevice> deviceTotalMem = "cuDeviceTotalMem_v2";
  Call<int*, int, CUdevice> deviceGetAttribute = "cuDeviceGetAttribute";

  Call<CUcontext*, CUdevice> primaryCtxRetain = "cuDevicePrimaryCtxRetain";
  Call<CUcontext> ctxSetCurrent = "cuCtxSetCurrent";
  Call<CUcontext> ctxPushCurrent = "cuCtxPushCurrent_v2";
  Call<CUcontext*> ctxPopCurrent = "cuCtxPopCurrent_v2";
  Call<> ctxSynchronize = "cuCtxSynchronize";
  Call<int*, int*> ctxGetStreamPriorityRange = "cuCtxGetStreamPriorityRange";

  Call<unsigned, int*, void**, CUlinkState*> linkCreate = "cuLinkCreate_v2";
  Call<CUlinkState, int, const void*, size_t, const char*, unsigned, int*, void**> linkAddData = "cuLinkAddData_v2";
  Call<CUlinkState, void**, size_t*> linkComplete = "cuLinkComplete";
  Call<CUlinkState> linkDestroy = "cuLinkDestroy";
  Call<CUmodule*, const void*, unsigned, int*, void**> moduleLoadDataEx = "cuModuleLoadDataEx";
  Call<CUfunction*, CUmodule, const char*> moduleGetFunction = "cuModuleGetFunction";
  Call<int*, int, CUfunction> funcGetAttribute = "cuFuncGetAttribute";
  Call<CUfunction, int, int> funcSetAttribute = "cuFuncSetAttribute";
  Call<const LaunchConfiguration*, CUfunction, void**, void**> launchKernelWith = "cuLaunchKernelEx";
  Call<CUmodule> moduleUnload = "cuModuleUnload";
  Call<CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**, void**>
      launchKernel = "cuLaunchKernel";

  Call<size_t*, size_t*> memGetInfo = "cuMemGetInfo_v2";
  Call<CUdeviceptr*, size_t> memAlloc = "cuMemAlloc_v2";
  Call<CUdeviceptr> memFree = "cuMemFree_v2";
  Call<void**, size_t, unsigned> memHostAlloc = "cuMemHostAlloc";
  Call<void*> memFreeHost = "cuMemFreeHost";
  Call<CUdeviceptr*, void*, unsigned> memHostGetDevicePointer = "cuMemHostGetDevicePointer_v2";
  Call<void*, size_t, unsigned> memHostRegister = "cuMemHostRegister_v2";
  Call<void*, int, CUdeviceptr> pointerGetAttribute = "cuPointerGetAttribute";
  Call<void*> memHostUnregister = "cuMemHostUnregister";
  Call<CUdeviceptr, const void*, size_t, CUstream> memcpyHtoDAsync = "cuMemcpyHtoDAsync_v2";
  Call<void*, CUdeviceptr, size_t, CUstream> memcpyDtoHAsync = "cuMemcpyDtoHAsync_v2";
  Call<CUdeviceptr, CUdeviceptr, size_t, CUstream> memcpyDtoDAsync = "cuMemcpyDtoDAsync_v2";
  Call<const RowCopy*, CUstream> memcpyRowsAsync = "cuMemcpy2DAsync_v2";
  Call<CUdeviceptr, unsigned char, size_t, CUstream> memsetD8Async = "cuMemsetD8Async";

  Call<CUstream*, unsigned, int> streamCreateWithPriority = "cuStreamCreateWithPriority";
  Call<CUstream> streamDestroy = "cuStreamDestroy_v2";
  Call<CUstream> streamSynchronize = "cuStreamSynchronize";
  Call<CUstream> streamQuery = "cuStreamQuery";

  Call<CUevent*, unsigned> eventCreate = "cuEventCreate";
  Call<CUevent> eventDestroy = "cuEventDestroy_v2";
  Call<CUevent, CUstream> eventRecord = "cuEventRecord";
  Call<CUevent> eventQuery = "cuEventQuery";
  Call<CUevent> eventSynchronize = "cuEventSynchronize";
  Call<float*, CUevent, CUevent> eventElapsedTime = "cuEventElapsedTime";

  Call<CUgraph*, unsigned> graphCreate = "cuGraphCreate";
  Call<CUgraph> graphDestroy = "cuGraphDestroy";
  Call<CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const KernelNode*> graphAddKernelNode =
      "cuGraphAddKernelNode";
  Call<CUgraphExec*, CUgraph, unsigned long long> graphInstantiate = "cuGraphInstantiateWithFlags";
  Call<CUgraphExec, CUgraphNode, const KernelNode*> graphSetKernelNode = "cuGraphExecKernelNodeSetParams";
  Call<CUgraphExec, CUstream> graphUpload = "cuGraphUpload";
  Call<CUgraphExec, CUstream> graphLaunch = "cuGraphLaunch";
  Call<CUgraphExec> graphExecDestroy = "cuGraphExecDestroy";
};

/// From CUDA 12.0 on, the driver can compile PTX before it loads that into a context.
struct LibraryCalls {
  Call<CUlibrary*, const void*, int*, void**, unsigned, int*, void**, unsigned> loadData = "cuLibraryLoadData";
  Call<CUkernel*, CUlibrary, const char*> getKernel = "cuLibraryGetKernel";
  Call<CUfunction*, CUkernel> getFunction = "cuKernelGetFunction";
  Call<CUlibrary> unload = "cuLibraryUnload";
};

/// From CUDA 12.3 on, a graph's edges can have kinds.
struct EdgeCalls {
  Call<CUgraph, const CUgraphNode*, const CUgraphNode*, const GraphEdge*, size_t> add = "cuGraphAddDependencies_v2";
};

/// Null for an older driver.
const EdgeCalls* edgeCalls();
/// Null for an older driver, or one that is set to load at once.
const LibraryCalls* libraryCalls();

/// Throws if the driver is too old or cannot be loaded: ErrorKind::notFound if the machine simply has none.
const Driver& driver();

}  // namespace smelt::cuda
