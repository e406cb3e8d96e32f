#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <span>

#include "runner.hpp"
#include "shared_library.hpp"
#include "sources.hpp"

namespace smelt::bench {
namespace {

using Handle = void*;
using Address = uint64_t;

const SharedLibrary& driver() {
  static const SharedLibrary library({"libcuda.so.1"});
  return library;
}

template <class... Args>
Handle create(const char* name, Args... args) {
  Handle handle = nullptr;
  driver().call(name, &handle, args...);
  return handle;
}

Handle retainContext(int ordinal) {
  int device = 0;
  driver().call("cuInit", 0U);
  driver().call("cuDeviceGet", &device, ordinal);
  Handle context = create("cuDevicePrimaryCtxRetain", device);
  driver().call("cuCtxSetCurrent", context);
  return context;
}

/// An image in a CUDA array, behind a texture object. The structs are the driver's.
class CudaTexture {
 public:
  CudaTexture(const Image& image, const Words& texels) {
    constexpr int kBytes = 1, kInHost = 1, kInArray = 3, kClamp = 1, kNormalised = 2;
    const struct {
      size_t width, height, depth;
      int format, channels, flags;
    } shape{image.width, image.height, image.depth > 1 ? image.depth : 0, kBytes, 4, 0};
    array_ = create("cuArray3DCreate_v2", &shape);

    struct Side {
      size_t x, y, z, level;
      int kind;
      const void* host;
      Address device;
      Handle array, reserved;
      size_t pitch, height;
    };
    const size_t rowBytes = size_t{4} * image.width;
    const struct {
      Side from, to;
      size_t rowBytes, height, depth;
    } copy{{.kind = kInHost, .host = texels.data(), .pitch = rowBytes, .height = image.height},
           {.kind = kInArray, .array = array_},
           rowBytes,
           image.height,
           image.depth};
    driver().call("cuMemcpy3D_v2", &copy);

    const struct {
      int kind;
      Handle array;
      std::array<int, 32> rest;
    } resource{.array = array_};
    const struct {
      std::array<int, 3> addressModes;
      int isLinear, flags;
      std::array<int, 21> rest;
    } sampler{{kClamp, kClamp, kClamp}, image.isFiltered ? 1 : 0, image.isFiltered ? kNormalised : 0};
    driver().call("cuTexObjectCreate", &object_, &resource, &sampler, Handle{});
  }

  ~CudaTexture() {
    driver().function<int(Address)>("cuTexObjectDestroy")(object_);
    driver().function<int(Handle)>("cuArrayDestroy")(array_);
  }
  CudaTexture(const CudaTexture&) = delete;
  CudaTexture& operator=(const CudaTexture&) = delete;

  Address object() const { return object_; }

 private:
  Handle array_ = nullptr;
  Address object_ = 0;
};

/// Everything runs on the default stream. An image that is written is plain memory.
class CudaJob : public Job {
 public:
  using Launch = std::function<void(std::vector<Address>& buffers)>;

  CudaJob(Handle context, const Workload& workload, Launch launch) : workload_(workload), launch_(std::move(launch)) {
    driver().call("cuCtxSetCurrent", context);
    start_ = create("cuEventCreate", 0U);
    end_ = create("cuEventCreate", 0U);
    for (const Data& data : workload.buffers) {
      if (const size_t index = buffers_.size(); index + 1 < workload.images.size()) {
        buffers_.push_back(textures_.emplace_back(workload.images[index], *data).object());
        continue;
      }
      driver().call("cuMemAlloc_v2", &buffers_.emplace_back(), data->size() * 4);
      driver().call("cuMemcpyHtoD_v2", buffers_.back(), data->data(), data->size() * 4);
    }
  }

  ~CudaJob() override {
    for (const Address buffer : std::span(buffers_).subspan(textures_.size()))
      driver().function<int(Address)>("cuMemFree_v2")(buffer);
    for (Handle event : {start_, end_}) driver().function<int(Handle)>("cuEventDestroy_v2")(event);
  }

  double run(int count) override {
    static auto* const record = driver().function<int(Handle, Handle)>("cuEventRecord");
    SharedLibrary::require(record(start_, nullptr), "cuEventRecord");
    for (int launch = 0; launch < count; ++launch) launch_(buffers_);
    SharedLibrary::require(record(end_, nullptr), "cuEventRecord");
    driver().call("cuEventSynchronize", end_);
    float milliseconds = 0;
    driver().call("cuEventElapsedTime", &milliseconds, start_, end_);
    return milliseconds * 1e-3;
  }

  void submit(int count) override {
    static auto* const wait = driver().function<int(Handle)>("cuStreamSynchronize");
    for (int launch = 0; launch < count; ++launch) launch_(buffers_);
    SharedLibrary::require(wait(nullptr), "cuStreamSynchronize");
  }

  Words result() override {
    Words words = *workload_.buffers.back();
    driver().call("cuMemcpyHtoD_v2", buffers_.back(), words.data(), words.size() * 4);
    run(1);
    driver().call("cuMemcpyDtoH_v2", words.data(), buffers_.back(), words.size() * 4);
    return words;
  }

 private:
  const Workload& workload_;
  Launch launch_;
  Handle start_ = nullptr;
  Handle end_ = nullptr;
  std::list<CudaTexture> textures_;
  std::vector<Address> buffers_;  // after the textures' objects
};

Handle buildModule() {
  std::string folder = std::filesystem::temp_directory_path() / "smelt-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) fail(ErrorKind::notFound, "cannot create {}", folder);
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { std::filesystem::remove_all(folder); });
  const std::string source = folder + "/kernels.cu", cubin = folder + "/kernels.cubin";
  std::ofstream(source) << benchmarkSource("kernels.cu");
  for (const char* nvcc : {"nvcc", "/usr/local/cuda/bin/nvcc"}) {
    const char* arguments[] = {nvcc,          "-O3",          "-arch=native", "--use_fast_math", "-cubin", "-o",
                               cubin.c_str(), source.c_str(), nullptr};
    pid_t child = 0;
    if (posix_spawnp(&child, nvcc, nullptr, nullptr, const_cast<char**>(arguments), environ) != 0) continue;
    int status = 0;
    if (waitpid(child, &status, 0) < 0 || status != 0) fail(ErrorKind::source, "nvcc failed");
    return create("cuModuleLoad", cubin.c_str());
  }
  fail(ErrorKind::notFound, "nvcc is not installed");
}

CudaJob::Launch kernelLaunch(Handle module, const Workload& workload) {
  using LaunchKernel =
      int(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**);
  return [&workload, function = create("cuModuleGetFunction", module, workload.kernel.c_str()),
          launch = driver().function<LaunchKernel>("cuLaunchKernel")](std::vector<Address>& buffers) {
    std::array<void*, 8> arguments{};
    size_t count = 0;
    for (Address& buffer : buffers) arguments.at(count++) = &buffer;
    for (const uint32_t& scalar : workload.scalars) arguments.at(count++) = const_cast<uint32_t*>(&scalar);
    const auto [width, height] = workload.group;
    SharedLibrary::require(launch(function, workload.threads[0] / width, workload.threads[1] / height, 1, width, height,
                                  1, 0, nullptr, arguments.data(), nullptr),
                           "cuLaunchKernel");
  };
}

CudaJob::Launch cublasLaunch(int n, bool isBfloat) {
  static const SharedLibrary cublas(
      {"libcublas.so", "libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"});
  static Handle handle = nullptr;
  if (handle == nullptr) cublas.call("cublasCreate_v2", &handle);
  return [=](std::vector<Address>& buffers) {
    constexpr int kPlain = 0, kHalf = 2, kBfloat = 14, kFloat = 0, kComputeInFloat = 68, kAnyAlgorithm = -1;
    const float one = 1, zero = 0;
    const int type = isBfloat ? kBfloat : kHalf;
    // cuBLAS is column-major, so the operands change places.
    cublas.call("cublasGemmEx", handle, kPlain, kPlain, n, n, n, &one, buffers[1], type, n, buffers[0], type, n, &zero,
                buffers[2], kFloat, n, kComputeInFloat, kAnyAlgorithm);
  };
}

}  // namespace

Runner nvccRunner(int ordinal) {
  Handle context = retainContext(ordinal);
  return {"nvcc", [context, module = buildModule()](const Workload& workload) {
            return std::make_unique<CudaJob>(context, workload, kernelLaunch(module, workload));
          }};
}

Runner cudaLibraryRunner(int ordinal) {
  return {"cuMemcpy/cuBLAS", [context = retainContext(ordinal)](const Workload& workload) -> std::unique_ptr<Job> {
            driver().call("cuCtxSetCurrent", context);
            if (workload.kernel == "matmul_half" || workload.usesTensors()) {
              return std::make_unique<CudaJob>(context, workload,
                                               cublasLaunch(workload.scalars[0], workload.kernel == "tensor_bfloat"));
            }
            if (workload.kernel != "copy2d") return nullptr;
            return std::make_unique<CudaJob>(context, workload, [&workload](std::vector<Address>& buffers) {
              driver().call("cuMemcpyDtoDAsync_v2", buffers[1], buffers[0], workload.buffers[0]->size() * 4, Handle{});
            });
          }};
}

}  // namespace smelt::bench
