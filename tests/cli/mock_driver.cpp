// A stand-in for libcuda.so.1 that runs no kernels, and fails where its variables say:
//   MOCK_VERSION, MOCK_GPUS   the CUDA version, such as 11080, and each GPU's capability, such as "61,90"
//   MOCK_INIT                 what cuInit returns
//   MOCK_LAUNCH, MOCK_STICKY  what the launch of a user's kernel returns, and what waiting for it does
//   MOCK_REFUSED              a text for which it refuses to compile PTX
//   MOCK_LINKED               the machine code that its linker makes of anything
//   MOCK_LINKER_WAITS_FOR     a named pipe, whose opening and closing its linker waits for
// A forked child crashes if it calls the driver, runs its exit handler, or touches its host memory.
// The build adds a function that only succeeds for each other one that Smelt looks for.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

int setting(const char* name, int otherwise = 0) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

std::vector<int> capabilities() {
  const char* given = std::getenv("MOCK_GPUS");
  std::istringstream list(given ? given : "75");
  std::vector<int> found;
  for (std::string item; std::getline(list, item, ',');) found.push_back(std::stoi(item));
  return found;
}

template <class T, class Value>
int give(T* result, Value value) {
  *result = value;
  return 0;
}

char usersKernel;
int sticky = 0;
pid_t process = 0;

void abortInChild() {
  if (getpid() != process) std::abort();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned) {
  process = getpid();
  std::atexit(abortInChild);
  return setting("MOCK_INIT");
}

/// Every use of the GPU starts with this.
int cuCtxPushCurrent_v2(void*) {
  abortInChild();
  return 0;
}

int cuDriverGetVersion(int* version) { return give(version, setting("MOCK_VERSION", 11080)); }
int cuGetErrorString(int, const char** text) { return give(text, "mock error"); }
int cuDeviceGetCount(int* count) { return give(count, capabilities().size()); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return give(bytes, size_t{1} << 30); }

int cuDeviceGetName(char* name, int size, int) {
  std::strncpy(name, "Mock GPU", size);
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int capability = capabilities().at(device);
  switch (attribute) {
    case 16: return give(value, 10);    // multiprocessors
    case 39: return give(value, 1024);  // threads in each
    case 75: return give(value, capability / 10);
    case 76: return give(value, capability % 10);
    default: return give(value, 0);
  }
}

int cuMemGetInfo_v2(size_t* free, size_t* total) { return give(free, 100 << 20) + cuDeviceTotalMem_v2(total, 0); }
int cuMemAlloc_v2(void** address, size_t size) { return give(address, std::calloc(1, size)); }
int cuMemHostAlloc(void** address, size_t size, unsigned) {
  *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return madvise(*address, size, MADV_DONTFORK);
}
int cuMemHostGetDevicePointer_v2(void** address, void* host, unsigned) { return give(address, host); }

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size, void*) {
  std::memcpy(to, from, size);
  return 0;
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return cuMemcpyHtoDAsync_v2(to, from, size, stream);
}

int cuLinkComplete(void*, const char** code, size_t* size) {
  if (const char* pipe = std::getenv("MOCK_LINKER_WAITS_FOR")) std::ifstream(pipe).get();
  *code = std::getenv("MOCK_LINKED");
  return *code ? give(size, std::strlen(*code)) : 1;
}
int cuModuleLoadDataEx(void*, const char* ptx) {
  constexpr int kInvalidPtx = 218;
  const char* refused = std::getenv("MOCK_REFUSED");
  return refused && std::strstr(ptx, refused) ? kInvalidPtx : 0;
}
int cuModuleGetFunction(void** function, void*, const char* name) {
  return give(function, std::strncmp(name, "store_", 6) == 0 ? nullptr : &usersKernel);
}
int cuFuncGetAttribute(int* localBytes, int, void*) { return give(localBytes, 65536); }

int cuLaunchKernel(void* function) {
  if (function != &usersKernel) return 0;
  sticky = setting("MOCK_STICKY");
  return setting("MOCK_LAUNCH");
}
int cuLaunchKernelEx(const void*, void* function) { return cuLaunchKernel(function); }
int cuStreamSynchronize(void*) { return sticky; }
int cuEventQuery(void*) { return sticky; }
int cuStreamQuery(void*) { return sticky; }
int cuMemsetD8Async(void* to, unsigned char value, size_t size, void*) {
  std::memset(to, value, size);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
