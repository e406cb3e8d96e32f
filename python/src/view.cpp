#include "view.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "support/error.hpp"

namespace smelt::python {
namespace {

using namespace nb::literals;
using Kind = ElementType::Kind;
using Code = nb::dlpack::dtype_code;

// DLPack's structures that nanobind keeps to itself.
struct Version {
  uint32_t major;
  uint32_t minor;
};
struct UnversionedTensor {
  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(UnversionedTensor*);
};
struct VersionedTensor {
  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};
struct ExchangeTable {
  Version version;
  const ExchangeTable* older;
  void* allocate;
  int (*tensorFromObject)(void* object, VersionedTensor** result);
  void* tensorToObject;
  void* borrowedTensorFromObject;
  int (*currentStream)(int deviceType, int32_t deviceNumber, void** result);
};
constexpr uint64_t kReadOnlyFlag = 1;
constexpr uint64_t kCopiedFlag = 2;

constexpr std::pair<Code, Kind> kCodes[] = {{Code::Int, Kind::signedInteger},
                                            {Code::UInt, Kind::unsignedInteger},
                                            {Code::Float, Kind::real},
                                            {Code::Bfloat, Kind::bfloat},
                                            {Code::Bool, Kind::boolean}};

[[noreturn]] void refuseElements(std::string_view what) {
  throw TypeMismatch(fmt::format("the array holds {}, which Metal has no type for", what));
}

const ElementType* elementType(Kind kind, size_t size) {
  for (const ElementType& type : launch::elementTypes()) {
    if (type.kind != kind || type.size != size) continue;
    if (type.msl.empty()) throw TypeMismatch("the array holds float64, and Metal has no double: convert it to float32");
    return &type;
  }
  refuseElements(fmt::format("elements of {} bytes", size));
}

/// Fills in the shape, the strides and the size. `strides` count units of `strideUnit` bytes, and may be null.
template <class Extent>
void layOut(View& view, int dimensions, const Extent* shape, const Extent* strides, int64_t strideUnit, int64_t item) {
  view.shape.assign(shape, shape + dimensions);
  view.strides.resize(dimensions);
  const bool isEmpty = item == 0 || std::ranges::count(view.shape, 0) != 0;
  bool isRegular = true;
  int64_t packed = 1;
  int64_t last = 0;
  for (int axis = dimensions - 1; axis >= 0; --axis) {
    const bool matters = strides && !isEmpty && shape[axis] > 1;
    const int64_t bytes = matters ? strides[axis] * strideUnit : packed * item;
    view.contiguous &= bytes == packed * item;
    isRegular &= !matters || (bytes >= 0 && bytes % item == 0);
    view.strides[axis] = matters ? bytes / item : packed;
    last += bytes * (shape[axis] - 1);
    packed *= shape[axis];
  }
  if (!isRegular) view.strides.clear();
  view.memory.size = isEmpty || !isRegular ? 0 : last + item;
}

/// `format` is the struct module's, and `:name:` follows each field of a record.
void checkFields(std::string_view format) {
  bool inName = false;
  for (const char letter : format) {
    inName ^= letter == ':';
    if (inName) continue;
    if (letter == '>' || letter == '!') refuseElements("big-endian numbers");
    if (letter == 'O') refuseElements("Python objects");
    if (letter == 'Z') refuseElements("complex numbers (view them as pairs of floats)");
    if (letter == 'd' || letter == 'g') elementType(Kind::real, 8);
  }
}

View viewOfBuffer(std::shared_ptr<Py_buffer> buffer, bool isPlainBytes) {
  View view{.memory = {.address = reinterpret_cast<uint64_t>(buffer->buf), .writable = !buffer->readonly}};
  std::string_view format = buffer->format ? buffer->format : "B";
  checkFields(format);
  format.remove_prefix(std::min(format.find_first_not_of("@=<"), format.size()));
  constexpr std::pair<std::string_view, Kind> kLetters[] = {
      {"bhilqn", Kind::signedInteger}, {"BHILQNc", Kind::unsignedInteger}, {"ef", Kind::real}, {"?", Kind::boolean}};
  for (const auto& [letters, kind] : kLetters) {
    if (!isPlainBytes && format.size() == 1 && letters.find(format[0]) != std::string_view::npos) {
      view.type = elementType(kind, buffer->itemsize);
    }
  }
  if (!isPlainBytes && !view.type) view.recordSize = buffer->itemsize;
  layOut(view, buffer->ndim, buffer->shape, buffer->strides, 1, buffer->itemsize);
  view.loan = std::move(buffer);
  return view;
}

/// Null, with a Python error set, if the object refuses.
std::shared_ptr<Py_buffer> borrowBuffer(nb::handle object) {
  auto buffer = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), buffer.get(), PyBUF_RECORDS_RO) != 0) return nullptr;
  return {buffer.release(), [](Py_buffer* borrowed) {
            PyBuffer_Release(borrowed);
            delete borrowed;
          }};
}

/// Null for the host.
Device* gpuOf(nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return nullptr;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return &launch::gpuNumbered(device.device_id);
    default:
      throw TypeMismatch(
          fmt::format("the array is neither on the CPU nor on a CUDA device (DLPack type {})", device.device_type));
  }
}

template <class Managed>
View viewOfTensor(Managed* managed) {
  View view{.loan = std::shared_ptr<Managed>(managed, [](Managed* lent) {
              if (lent->deleter) lent->deleter(lent);
            })};
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    if (managed->version.major != 1) throw TypeMismatch(fmt::format("DLPack {} is unknown", managed->version.major));
    view.memory.writable = (managed->flags & (kReadOnlyFlag | kCopiedFlag)) == 0;
  }
  const nb::dlpack::dltensor& tensor = managed->tensor;
  const auto code = static_cast<Code>(tensor.dtype.code);
  const auto* known = std::ranges::find(kCodes, code, &std::pair<Code, Kind>::first);
  if (code == Code::Complex) refuseElements("complex numbers (view them as pairs of floats)");
  if (known == std::end(kCodes) || tensor.dtype.lanes != 1 || tensor.dtype.bits % 8 != 0) {
    refuseElements(fmt::format("elements of DLPack type {} and {} bits", tensor.dtype.code, tensor.dtype.bits));
  }
  view.type = elementType(known->second, tensor.dtype.bits / 8);
  view.memory.gpu = gpuOf(tensor.device);
  view.memory.address = reinterpret_cast<uint64_t>(tensor.data) + tensor.byte_offset;
  layOut(view, tensor.ndim, tensor.shape, tensor.strides, view.type->size, view.type->size);
  if (!tensor.data && view.memory.size != 0) throw TypeMismatch("the array has no memory of its own");
  return view;
}

void orderAfter(Memory& memory, uintptr_t stream) {
  if (!memory.gpu) return;
  memory.pending = Memory::Pending::stream;
  memory.stream = stream;
}

/// DLPack's functions in C, which take a tenth of the time of PyTorch's `__dlpack__`.
const ExchangeTable* exchangeTableOf(nb::handle object) {
  const nb::object capsule = nb::getattr(object.type(), "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* table = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (table && table->version.major != 1) table = table->older;
  return table;
}

View viewByTable(nb::handle object, const ExchangeTable& table) {
  VersionedTensor* managed = nullptr;
  if (table.tensorFromObject(object.ptr(), &managed) != 0) throw nb::python_error();
  View view = viewOfTensor(managed);
  void* stream = nullptr;
  const nb::dlpack::device device = managed->tensor.device;
  if (view.memory.gpu && table.currentStream(device.device_type, device.device_id, &stream) != 0) {
    throw nb::python_error();
  }
  orderAfter(view.memory, reinterpret_cast<uintptr_t>(stream));
  return view;
}

template <class Managed>
Managed* consume(nb::handle capsule, const char* name, const char* usedName) {
  if (!PyCapsule_IsValid(capsule.ptr(), name)) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule.ptr(), name);
  PyCapsule_SetName(capsule.ptr(), usedName);
  return static_cast<Managed*>(managed);
}

View viewByCapsule(nb::handle object) {
  const nb::object where = object.attr("__dlpack_device__")();
  const auto number = [&](int index) { return nb::cast<int32_t>(nb::int_(nb::object(where[index]))); };
  Device* gpu = gpuOf({number(0), number(1)});
  const uintptr_t stream = gpu ? launch::meetingStream(*gpu) : 0;
  const nb::object streamArgument = gpu ? nb::cast(stream) : nb::none();
  nb::object capsule;
  try {
    capsule = object.attr("__dlpack__")("stream"_a = streamArgument, "max_version"_a = nb::make_tuple(1, 1));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = object.attr("__dlpack__")("stream"_a = streamArgument);
  }

  View view;
  if (auto* managed = consume<VersionedTensor>(capsule, "dltensor_versioned", "used_dltensor_versioned")) {
    view = viewOfTensor(managed);
  } else if (auto* old = consume<UnversionedTensor>(capsule, "dltensor", "used_dltensor")) {
    view = viewOfTensor(old);
    // This form cannot say that an array is immutable, as JAX's are.
    const nb::object described = gpu ? nb::getattr(object, "__cuda_array_interface__", nb::none()) : nb::none();
    if (!described.is_none()) view.memory.writable = !nb::bool_(nb::object(described["data"][1]));
  } else {
    throw TypeMismatch("__dlpack__ returned no DLPack capsule");
  }
  orderAfter(view.memory, stream);
  return view;
}

/// NumPy has bfloat16 from the ml_dtypes package, and lends such arrays by neither protocol.
bool isNumpyBfloat(nb::handle object) {
  return nb::hasattr(object, "__array_interface__") && nb::hasattr(object, "dtype") &&
         nb::str(object.attr("dtype")).equal(nb::str("bfloat16"));
}

}  // namespace

std::optional<View> viewOf(nb::handle object) {
  if (nb::isinstance<View>(object)) return nb::cast<const View&>(object);
  if (nb::isinstance<DeviceArray>(object)) {
    const auto& array = nb::cast<const DeviceArray&>(object);
    View view{.memory = array.memory, .type = array.type};
    layOut<uint64_t>(view, array.shape.size(), array.shape.data(), nullptr, 0, array.type ? array.type->size : 1);
    return view;
  }
  if (PyObject_CheckBuffer(object.ptr())) {
    if (auto buffer = borrowBuffer(object)) {
      return viewOfBuffer(std::move(buffer), PyBytes_Check(object.ptr()) || PyByteArray_Check(object.ptr()));
    }
    nb::python_error refusal;
    if (isNumpyBfloat(object)) {
      View view = requireView(object.attr("view")("uint16"));
      view.type = elementType(Kind::bfloat, 2);
      return view;
    }
    if (!nb::hasattr(object, "__dlpack__")) throw std::move(refusal);
  }
  if (const ExchangeTable* table = exchangeTableOf(object)) return viewByTable(object, *table);
  if (nb::hasattr(object, "__dlpack__")) return viewByCapsule(object);
  return std::nullopt;
}

View requireView(nb::handle object) {
  std::optional<View> view = viewOf(object);
  if (!view) throw TypeMismatch(fmt::format("expected an array, not {}", typeName(object)));
  return std::move(*view);
}

void checkContiguous(const View& view) {
  if (view.contiguous) return;
  fail(ErrorKind::misuse,
       "the array is not contiguous in row-major order: pass numpy.ascontiguousarray(x) or x.contiguous()");
}

std::pair<int, int> dlpackDevice(const DeviceArray& array) {
  if (!array.memory.gpu) return {nb::device::cpu::value, 0};
  const std::string& id = launch::idOf(*array.device);
  return {nb::device::cuda::value, std::stoi(id.substr(id.find(':') + 1))};
}

nb::object lend(nb::handle owner) {
  const auto& array = nb::cast<const DeviceArray&>(owner);
  const ElementType& type = array.type ? *array.type : *elementType(Kind::unsignedInteger, 1);
  const Code code = std::ranges::find(kCodes, type.kind, &std::pair<Code, Kind>::second)->first;
  const auto [deviceType, deviceNumber] = dlpackDevice(array);
  return nb::cast(nb::ndarray<nb::array_api>(
      reinterpret_cast<void*>(array.memory.address), array.shape.size(), array.shape.data(), owner, nullptr,
      {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * type.size), 1}, deviceType, deviceNumber));
}

nb::object exportTensor(nb::handle owner, const nb::kwargs& options) {
  auto& array = nb::cast<DeviceArray&>(owner);
  const nb::object wantsCopy = options.attr("pop")("copy", nb::none());
  const nb::object destination = options.attr("get")("dl_device");
  const bool leavesGpu = array.memory.gpu && destination.equal(nb::make_tuple(nb::device::cpu::value, 0));
  if (wantsCopy.is_none() ? !leavesGpu : !nb::bool_(wantsCopy)) {
    // The borrower may go on using it, on streams that Smelt is never told of.
    if (array.memory.gpu) array.memory.pending = Memory::Pending::anyStream;
    return lend(owner).attr("__dlpack__")(**options);
  }
  DeviceArray copied = array;
  withoutGil([&] {
    if (leavesGpu) copied.device = &launch::chooseDevice("cpu");
    copied.memory = launch::allocate(*copied.device, array.memory.size);
    array.memory.settle();
    copy(copied.memory, array.memory);
  });
  nb::object capsule = lend(nb::cast(std::move(copied))).attr("__dlpack__")(**options);
  if (constexpr const char* kName = "dltensor_versioned"; PyCapsule_IsValid(capsule.ptr(), kName))
    static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kName))->flags |= kCopiedFlag;
  return capsule;
}

std::string typeName(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace smelt::python
